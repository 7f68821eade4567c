// Package moment reads the dates and times that users type to search the journal.
package moment

import (
	"strings"
	"time"
)

// Parse takes a date, or a date and a time with a T or a space between them. One that names no zone is in zone.
func Parse(text string, zone *time.Location) (_ time.Time, ok bool) {
	text = strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if parsed, err := time.ParseInLocation(layout, text, zone); err == nil {
			return parsed, true
		}
	}
	return time.Time{}, false
}
