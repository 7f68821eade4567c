package pgurl_test

import (
	"crypto/tls"
	"net/url"
	"strings"
	"testing"

	"github.com/callbound/callbound/internal/dbopen/pgurl"
)

// FuzzParse holds that the password arrives whole or is not quoted, that none of libpq's own options goes to the server,
// and that an option which asks for protection is never dropped. Parse opens no connection.
func FuzzParse(f *testing.F) {
	f.Add("p@ss/?#%", "keepalives=0&keepalives_idle=30&fallback_application_name=x&search_path=s")
	f.Add("", "sslmode=require&ssl_min_protocol_version=TLSv1.3&hostaddr=127.0.0.1")
	f.Add("'", "gssencmode=require&requiressl=1&sslmode=disable&sslcrl=x")
	f.Add(" ", "gssencmode=&keepalives_count=many&host=a.invalid,b.invalid&hostaddr=,127.0.0.1")
	f.Fuzz(func(t *testing.T, secret, query string) {
		options, err := url.ParseQuery(query)
		for name, values := range options {
			namesFile := strings.Contains(name, "service") || strings.Contains(name, "cert") ||
				strings.Contains(name, "key") || strings.Contains(name, "pass")
			if namesFile || len(values) > 1 {
				t.Skip()
			}
		}
		if err != nil {
			t.Skip()
		}
		password := "hunter2" + secret
		location := url.URL{
			Scheme: "postgres", User: url.UserPassword("u", password), Host: "db.invalid", Path: "/d",
			RawQuery: strings.ReplaceAll(options.Encode(), "+", "%20"),
		}
		config, err := pgurl.Parse(location.String())
		if err != nil {
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error quotes the password: %v", err)
			}
			return
		}
		c := config.ConnConfig
		if c.Password != password {
			t.Errorf("the password %q became %q", password, c.Password)
		}
		for own := range strings.FieldsSeq(`gssencmode requiressl requirepeer sslcrl hostaddr keepalives keepalives_idle
			keepalives_count ssl_min_protocol_version ssl_max_protocol_version fallback_application_name`) {
			if _, sent := c.RuntimeParams[own]; sent {
				t.Errorf("%s would go to the server", own)
			}
		}
		if options.Get("gssencmode") == "require" || options.Get("requiressl") == "1" || options.Get("requirepeer") != "" {
			t.Errorf("%s was taken, and cannot be applied", query)
		}
		if options.Get("ssl_min_protocol_version") == "TLSv1.3" && c.TLSConfig != nil && c.TLSConfig.MinVersion != tls.VersionTLS13 {
			t.Errorf("the oldest TLS version is %x", c.TLSConfig.MinVersion)
		}
	})
}
