// Package httptext reads the URLs in settings, and gives hosts and media types one spelling each, so that they can be
// compared.
package httptext

import (
	"net"
	"net/netip"
	"net/url"
	"strings"
)

// MediaType returns a Content-Type in lower case, without its parameters. It takes one that is malformed.
func MediaType(contentType string) string {
	mediaType, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// Authority returns the host in lower case, with its port unless that is the scheme's own.
func Authority(address *url.URL) string {
	host := strings.ToLower(address.Host)
	switch address.Scheme {
	case "http":
		return strings.TrimSuffix(host, ":80")
	case "https":
		return strings.TrimSuffix(host, ":443")
	}
	return host
}

// ParseURL takes an http or https URL that has a host.
func ParseURL(text string) (_ *url.URL, ok bool) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, false
	}
	return u, true
}

// Reachable turns an address to listen on into one to connect to: loopback stands for all interfaces.
func Reachable(listen string) (host, port string) {
	host, port, _ = net.SplitHostPort(listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return host, port
}

// IsLoopback reports whether a host name, without a port, can only mean this machine.
func IsLoopback(name string) bool {
	if strings.EqualFold(name, "localhost") {
		return true
	}
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback()
}

// IsPrivate reports whether what is sent to u is encrypted, or stays off the network.
func IsPrivate(u *url.URL) bool {
	return u.Scheme == "https" && u.Hostname() != "" || u.Scheme == "http" && IsLoopback(u.Hostname())
}
