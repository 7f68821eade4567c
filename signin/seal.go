package signin

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"

	"github.com/callbound/callbound/internal/secret"
)

const (
	minSecret = 32
	saltSize  = 16
)

// A sealer encrypts values as JSON. A value opens only for the purpose that it was sealed for.
//
// Each value has an AES-256-GCM key of its own, derived from the secret, a random salt and the purpose. Any caller
// can have links made without end, and so could otherwise wear out the key that protects the tokens.
type sealer struct{ secret []byte }

func newSealer(secret []byte) (sealer, error) {
	if len(secret) < minSecret {
		return sealer{}, errors.New("the secret of sign-ins must have at least 32 bytes")
	}
	return sealer{slices.Clone(secret)}, nil
}

func (s sealer) cipher(salt []byte, purpose string) cipher.AEAD {
	aead, _ := secret.Cipher(s.secret, salt, "callbound sign-in "+purpose) // It cannot fail for such sizes.
	return aead
}

// seal never gives the same bytes twice.
func (s sealer) seal(purpose string, value any) []byte {
	plain, _ := json.Marshal(value) // This package's types cannot fail.
	salt := make([]byte, saltSize)
	rand.Read(salt)
	return s.cipher(salt, purpose).Seal(salt, nil, plain, nil)
}

func (s sealer) open(purpose string, sealed []byte, value any) bool {
	if len(sealed) < saltSize {
		return false
	}
	plain, err := s.cipher(sealed[:saltSize], purpose).Open(nil, nil, sealed[saltSize:], nil)
	return err == nil && json.Unmarshal(plain, value) == nil
}

func (s sealer) sealText(purpose string, value any) string {
	return base64.RawURLEncoding.EncodeToString(s.seal(purpose, value))
}

func (s sealer) openText(purpose, text string, value any) bool {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	return err == nil && s.open(purpose, sealed, value)
}
