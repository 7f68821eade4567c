// Package keys keeps a deployment's signing keys in a folder: one Ed25519 key to a file, as PKCS #8 in PEM.
//
// The folder's format is a promise, which docs/keys.md states: every later release opens it.
package keys

import (
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-jose/go-jose/v4"

	"github.com/callbound/callbound/internal/text/textfile"
)

// A Folder is the path of a keys folder. It and its keys are made on first use, and any number of
// processes may do so at once. Nothing is written while the keys that are asked for exist.
type Folder string

const (
	tokenFile       = "token.pem"
	checkpointFile  = "checkpoint.pem"
	firstPermitFile = "permit.pem"
)

// Token returns the key that signs Callbound's own tokens.
func (f Folder) Token() (ed25519.PrivateKey, error) { return f.key(tokenFile) }

// Checkpoint returns the key that signs the journal's checkpoints.
func (f Folder) Checkpoint() (ed25519.PrivateKey, error) { return f.key(checkpointFile) }

// Revocations returns the path of the list of revoked tokens, which need not exist.
func (f Folder) Revocations() string { return f.path("revoked.jsonl") }

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

func (f Folder) key(name string) (ed25519.PrivateKey, error) {
	key, err := f.read(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := f.fill(name); err != nil {
		return nil, err
	}
	return f.read(name)
}

func (f Folder) read(name string) (ed25519.PrivateKey, error) {
	path := f.path(name)
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if err := checkPrivate(path, info); err != nil {
		return nil, err
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s is not an Ed25519 private key in PKCS #8 PEM; restore it from a backup", path)
}

// ID returns a key's id, which is its JWK thumbprint (RFC 7638, SHA-256).
func ID(key ed25519.PrivateKey) string { return thumbprint(key.Public().(ed25519.PublicKey)) }

func thumbprint(key ed25519.PublicKey) string {
	sum, _ := (&jose.JSONWebKey{Key: key}).Thumbprint(crypto.SHA256) // fails only for other kinds of key
	return base64.RawURLEncoding.EncodeToString(sum)
}

// JWKS returns the public halves of keys as a JWK set.
func JWKS(keys ...ed25519.PrivateKey) []byte {
	var public []ed25519.PublicKey
	for _, key := range keys {
		public = append(public, key.Public().(ed25519.PublicKey))
	}
	return PublicJWKS(public)
}

// PublicJWKS returns keys as a JWK set.
func PublicJWKS(keys []ed25519.PublicKey) []byte {
	var set jose.JSONWebKeySet
	for _, key := range keys {
		jwk := jose.JSONWebKey{Key: key, KeyID: thumbprint(key), Algorithm: string(jose.EdDSA), Use: "sig"}
		set.Keys = append(set.Keys, jwk)
	}
	data, _ := json.Marshal(set) // fails only for other kinds of key
	return data
}
