package database

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/callbound/callbound/internal/text/textfile"
)

// parseMySQLURL returns the driver's settings and the size of each pool. Its errors never quote the password.
func parseMySQLURL(location string) (*mysql.Config, int, error) {
	u, err := url.Parse(location)
	if err != nil || u.Fragment != "" || strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return nil, 0, errors.New("write mysql://USER:PASSWORD@HOST:PORT/DATABASE, " +
			"with special characters percent-encoded")
	}
	options := map[string]string{
		"ssl-mode": "", "ssl-ca": "", "ssl-cert": "", "ssl-key": "", "socket": "", "pool_max_conns": "",
	}
	for name, values := range u.Query() {
		if _, known := options[name]; !known {
			return nil, 0, fmt.Errorf("it has the option %q, and takes only ssl-mode, ssl-ca, ssl-cert, ssl-key, "+
				"socket and pool_max_conns", name)
		}
		options[name] = values[len(values)-1]
	}
	size, err := strconv.ParseInt(cmp.Or(options["pool_max_conns"], strconv.Itoa(serverConns)), 10, 16)
	if err != nil || size < 1 {
		return nil, 0, errors.New("pool_max_conns must be a whole number above 0")
	}
	config := mysql.NewConfig()
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	config.DBName = strings.TrimPrefix(u.Path, "/")
	config.Net = "tcp"
	config.Addr = net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306"))
	if options["socket"] != "" {
		config.Net = "unix"
		config.Addr = options["socket"]
	}
	config.ClientFoundRows = true // A row counts as affected even if it had the new values already, as elsewhere.
	config.Logger = &mysql.NopLogger{}
	return config, int(size), configureMySQLTLS(config, u.Hostname(), options)
}

// configureMySQLTLS gives the options the meaning that they have for MySQL's own client.
func configureMySQLTLS(config *mysql.Config, host string, options map[string]string) error {
	mode := strings.ToUpper(options["ssl-mode"])
	settings := &tls.Config{ServerName: host}
	if file := options["ssl-ca"]; file != "" {
		pem, err := textfile.Read(file)
		settings.RootCAs = x509.NewCertPool()
		if err != nil || !settings.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl-ca: %s is not a readable file of PEM certificates", file)
		}
		mode = cmp.Or(mode, "VERIFY_CA")
	}
	if options["ssl-cert"] != "" || options["ssl-key"] != "" {
		pair, err := textfile.KeyPair(options["ssl-cert"], options["ssl-key"])
		if err != nil {
			return fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		settings.Certificates = []tls.Certificate{*pair}
	}
	settings.InsecureSkipVerify = mode != "VERIFY_IDENTITY"
	switch mode {
	case "DISABLED":
		return nil
	case "", "PREFERRED":
		config.AllowFallbackToPlaintext = true
	case "VERIFY_CA":
		settings.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state, settings.RootCAs)
		}
	case "REQUIRED", "VERIFY_IDENTITY":
	default:
		return errors.New("ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	}
	config.TLS = settings
	return nil
}

// verifyChain checks the server's certificate, but not its name.
func verifyChain(state tls.ConnectionState, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := state.PeerCertificates[0].Verify(options)
	return err
}
