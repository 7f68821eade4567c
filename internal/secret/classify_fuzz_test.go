package secret

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzCredentials holds that a generated password is found in each form that settings give it, whatever else it holds
// and whoever's it is.
func FuzzCredentials(f *testing.F) {
	f.Add("app", "")
	f.Add("a:b@c", "p@ss/ word=\"x\"")
	f.Add("", "\n-----{")
	const generated = "x7Kq29ZmT41pLw8v"
	f.Fuzz(func(t *testing.T, user, rest string) {
		password := generated + rest
		if !utf8.ValidString(user+rest) || len(user+rest) > 100 {
			t.Skip()
		}
		address := url.URL{Scheme: "postgres", User: url.UserPassword(user, password), Host: "db.invalid"}
		inQuery := "https://api.invalid/?" + url.Values{"api_key": {password}}.Encode()
		object, _ := json.Marshal(map[string]string{"user": user, "password": password})
		for _, setting := range [][2]string{
			{"API_TOKEN", password}, {"URL", address.String()}, {"URL", inQuery}, {"SETTINGS", string(object)},
		} {
			found := NewSet(credentialsIn(setting[0], setting[1])...)
			if shown := found.Hide("refused " + password); strings.Contains(shown, generated) {
				t.Errorf("with %s=%s, a message shows %q", setting[0], setting[1], shown)
			}
		}
	})
}
