package permit

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

// A Signer signs permits with the key that it returns, which may change from one permit to the next.
// It should return the same slice for the same key: crypto/ed25519 then expands the key only once.
type Signer func() (kid string, key ed25519.PrivateKey)

// Sign returns a permit with the claims. Where ID, IssuedAt or Expires is zero, it gets a fresh value.
func (s Signer) Sign(claims Claims) (string, error) {
	kid, key := s()
	if len(key) != ed25519.PrivateKeySize {
		return "", errors.New("there is no Ed25519 key to sign the permit with")
	}
	if claims.IssuedAt == 0 {
		claims.IssuedAt = At(time.Now())
	}
	if claims.Expires == 0 {
		claims.Expires = Seconds(claims.IssuedAt.Time().Add(Lifetime).Unix())
	}
	if claims.ID == "" {
		claims.ID = rand.Text()
	}

	room := scratches.Get().(*scratch)
	defer scratches.Put(room)
	room.header = jwsHeader{Alg: algorithm, Typ: Type, Kid: kid}
	room.claims = claims
	token, headerErr := room.appendPart(room.token[:0], &room.header)
	token, claimsErr := room.appendPart(append(token, '.'), &room.claims)
	if headerErr != nil || claimsErr != nil {
		return "", errors.New("a claim of the permit is not valid UTF-8")
	}
	signature := ed25519.Sign(key, token)
	room.token = encoding.AppendEncode(append(token, '.'), signature)
	if len(room.token) > MaxSize {
		return "", fmt.Errorf("the permit would be longer than %d KiB: act on fewer resources in one call", MaxSize>>10)
	}
	return string(room.token), nil
}

const algorithm = "EdDSA"

// A jwsHeader is the first part of a permit.
type jwsHeader struct {
	Alg string `json:"alg"`
	Typ string `json:"typ"`
	Kid string `json:"kid"`
}

// A scratch has room for a permit's parts, so that signing allocates only the finished permit.
type scratch struct {
	header jwsHeader
	claims Claims
	json   bytes.Buffer
	token  []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// appendPart appends the header or the claims.
func (s *scratch) appendPart(token []byte, part any) ([]byte, error) {
	s.json.Reset()
	err := json.MarshalWrite(&s.json, part, json.Deterministic(true))
	return encoding.AppendEncode(token, s.json.Bytes()), err
}
