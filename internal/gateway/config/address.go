package config

import (
	"net"
	"strings"

	"github.com/callbound/callbound/internal/text/httptext"
)

// BaseURL is where browsers and commands find the gateway: `url` without "/mcp", or else the address in `listen`.
func (c *Config) BaseURL() string {
	if c.URL != "" {
		return strings.TrimSuffix(strings.TrimRight(c.URL, "/"), "/mcp")
	}
	host, port := httptext.Reachable(c.Listen)
	if c.TLS != nil {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}
