package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"html"
	"log/slog"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestWhatCountsAsACredential(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"API_KEY", "sk-env-0123456789", "sk-env-0123456789"},
		{"DB_PASSWORD", "hunter2", "hunter2"},
		{"PASSPHRASE", "correct horse battery", "correct horse battery"},
		{"ANYTHING", "ntn_4f9a8b7c6d5e4f3a", "ntn_4f9a8b7c6d5e4f3a"},
		{"AWS_SECRET_ACCESS_KEY", "/JalrXUtnFEMI7K7MDENG/bPxRfiCYEXAMPLEKEY", "/JalrXUtnFEMI7K7MDENG/bPxRfiCYEXAMPLEKEY"},
		{"Authorization", "Bearer abc.def-1", "abc.def-1"},
		{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte("app:pa55-word")), "pa55-word"},
		{"Cookie", "theme=dark; session=4f9a8b7c6d5e4f3a", "4f9a8b7c6d5e4f3a"},
		{"", "postgres://app:p%40ss-w0rd@db/x", "p@ss-w0rd"},
		{"", "postgres://postgres:postgres@db/x", "postgres:postgres@"},
		{"", "host=db user=app password='s3 cret'", "s3 cret"},
		{"", "--api-key=abc-123", "abc-123"},
		{"", "--db=postgres://app:pw-12345@db/x", "pw-12345"},
		{"", "Authorization: Bearer abc-123", "abc-123"},
		{"", "https://api.example/run?code=0123456789", "0123456789"},
		{"HOOK_URL", "https://hooks.example/services/T1/4f9a8b7c6d5e4f3a", "4f9a8b7c6d5e4f3a"},
		{"PEM", "-----BEGIN KEY-----\r\nMIIpemline\r\n-----END KEY-----", "MIIpemline"},
		{"ACCOUNT", `{"type":"service_account","private_key":"abc-12345"}`, "abc-12345"},

		{"USE_AUTH", "true", ""}, {"KEY", "1", ""}, {"AUTH", "disabled", ""}, {"MAX_TOKENS", "100000", ""},
		{"DATA", "/srv/run4f9a8b7c6d5e4f3a/files", ""}, {"KEY", "/etc/keys/app.pem", ""},
		{"", "/tmp/SomeLongFolderName12345/001", ""}, {"DATA", `C:\Users\a1b2c3d4e5f6g7`, ""},
		{"AUTH", "id.example.com", ""}, {"DB", "db4f9a8b7c6d5e4f3a.example.com:5432", ""}, {"DB", "10.0.0.12:5432", ""},
		{"AUTH_URL", "https://id.example.com/oauth2/token", ""}, {"GIT_AUTHOR", "Alice Smith", ""},
		{"ORG", "0199c6a2-7b1e-7c3d-9f00-4f9a8b7c6d5e", ""}, {"CLIENT_ID", "4f9a8b7c6d5e4f3a", ""},
		{"Api-Version", "2023-06-01", ""}, {"", "@modelcontextprotocol/server-filesystem@2026.8.31", ""},
		{"", "--root=/srv/run4f9a8b7c6d5e4f3a", ""}, {"", "https://api.example/run?postcode=9876543210", ""},
		{"CA", "-----BEGIN CERTIFICATE-----\nMIIcert0123456789\n-----END CERTIFICATE-----", ""}, {"PLAN", "Basic plan", ""},
	} {
		got := credentialsIn(c.name, c.value)
		if c.want == "" && len(got) > 0 || c.want != "" && !slices.Contains(got, c.want) {
			t.Errorf("%s=%q: found %q, want %q", c.name, c.value, got, c.want)
		}
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func TestRandomSecretsAreHiddenInEachEncoding(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune(`abcdefXYZ0123456789+/=&<>"'\ %-_.é😀`)
	encodings := map[string]func(string) string{
		"plain": func(s string) string { return s }, "query": url.QueryEscape, "path": url.PathEscape, "HTML": html.EscapeString,
		"JSON": quote, "JSON twice": func(s string) string { return quote(quote(s)) },
		"URL twice": func(s string) string { return url.QueryEscape(url.QueryEscape(s)) },
		"slashes":   func(s string) string { return strings.ReplaceAll(s, "/", `\/`) },
	}
	for range 100 {
		letters := []string{"k"}
		for range 12 + random.IntN(2*anchorBytes) {
			letters = append(letters, string(alphabet[random.IntN(len(alphabet))]))
		}
		secret := strings.Join(letters, "") + "z"
		set := NewSet(secret)
		for name, encode := range encodings {
			want := strings.Replace(encode("(MARK)"), "MARK", Placeholder, 1)
			if got := set.Hide(encode("(" + secret + ")")); got != want {
				t.Fatalf("%q as %s: got %s, want %s", secret, name, got, want)
			}
		}
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			text := encoding.EncodeToString([]byte("user:"[:random.IntN(5)] + secret + "!"))
			if got := set.Hide(text); len(got) > len(Placeholder)+12 {
				t.Fatalf("%q in base64: got %s", secret, got)
			}
		}
	}
}

func TestHideJSONKeepsEveryOtherByte(t *testing.T) {
	set := NewSet("sk-12345", "12345-and-more", "9876543210")
	for text, want := range map[string]string{
		`{ "a" : "x sk-12345", "n": 1.50, "\u00e9": [ "\u0073k-\u00312345" ] }`: `{ "a" : "x [redacted]", "n": 1.50, "\u00e9": [ "[redacted]" ] }`,
		`{"sk-12345":9876543210}`: `{"[redacted]":"[redacted]"}`,
		`"sk-12345-and-more"`:     `"[redacted]"`,
		`"sk-\u00312345"`:         `"[redacted]"`,
		`["12345"]`:               `["12345"]`,
		`404 sk-12345`:            `404 [redacted]`,
	} {
		if got := set.HideJSON([]byte(text)); string(got) != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestLogLosesSecrets(t *testing.T) {
	Note("TOKEN", "log-0123456789")
	var out bytes.Buffer
	log := slog.New(slog.NewJSONHandler(&out, &slog.HandlerOptions{ReplaceAttr: HideAttr}))
	log.With("with", "log-0123456789").Info("log-0123456789", "error", errors.New("bad log-0123456789"), "n", 1)
	if strings.Count(out.String(), Placeholder) != 3 {
		t.Error(out.String())
	}
}

func TestAFileOfProseIsNoSecret(t *testing.T) {
	NoteFile("refund.md", "Refunds an invoice.\nAsk the user first.\n")
	NoteFile("tenant.txt", "acme-prod\n")
	NoteFile("/run/crm", "abc-def\n")
	if got := Hide("Ask the user first. acme-prod abc-def"); got != "Ask the user first. acme-prod [redacted]" {
		t.Error(got)
	}
}

func FuzzHideJSON(f *testing.F) {
	f.Add([]byte(`{"a":["sk-12345",1,{"\u0073k-12345":null}]}`))
	set := NewSet("sk-12345")
	f.Fuzz(func(t *testing.T, data []byte) {
		hidden := set.HideJSON(data)
		if bytes.Contains(hidden, []byte("sk-12345")) || json.Valid(data) && !json.Valid(hidden) {
			t.Errorf("%q became %q", data, hidden)
		}
	})
}

func BenchmarkHideJSON(b *testing.B) {
	set := NewSet("sk-4f9a8b7c6d5e4f3a", "ghp_16C7e42F292c6912E7710c838347Ae178B4a", "pa55-w0rd/x")
	for name, rows := range map[string]int{"1KB": 16, "10MB": 160_000} {
		data := []byte("[" + strings.Repeat(`{"id":"case-123456","owner":"alice","title":"A short title 42"},`, rows) + "0]")
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				set.HideJSON(data)
			}
		})
	}
}

func TestATextThatIsOnlyTheSecretIsHidden(t *testing.T) {
	if got := NewSet("k3y-of-9").Hide("k3y-of-9"); got != Placeholder {
		t.Errorf("got %q", got)
	}
}
