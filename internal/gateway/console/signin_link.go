package console

import (
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/auth/osuser"
	"github.com/callbound/callbound/internal/dbopen/pgurl"
	"github.com/callbound/callbound/internal/gateway/keys"
	"github.com/callbound/callbound/permit"
	"github.com/callbound/callbound/permit/useddb"
)

// LinkLifetime is how long a link can be used.
const LinkLifetime = 5 * time.Minute

// A ticket is what a link carries, as a JWT under a key that signs nothing else.
type ticket struct {
	ID     string         `json:"id"`
	Issued time.Time      `json:"at"`
	Origin string         `json:"for"`
	Person map[string]any `json:"who"`
}

func linkKeyIn(folder keys.Folder) ([]byte, error) {
	key, err := folder.Checkpoint()
	if err != nil {
		return nil, err
	}
	return hkdf.Key(sha256.New, key.Seed(), nil, "callbound console link", sha256.Size)
}

// Link returns a link that signs this process's user in, once, to the console that listens on address.
// Its secret is in the fragment, which reaches no proxy or log.
func (s *Settings) Link(address string) (string, error) {
	origin, err := s.Origin(address)
	if err != nil {
		return "", err
	}
	person, err := osuser.Caller()
	if err != nil {
		return "", err
	}
	signed, err := s.sign(ticket{rand.Text(), time.Now(), origin.String(), person.Claims()})
	return origin.String() + "/link#" + signed, err
}

func (s *Settings) sign(t ticket) (string, error) {
	key, err := s.linkKey()
	if err != nil {
		return "", err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: key}, nil)
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(t).Serialize()
}

func (c *Console) takeLink(v *visit) error {
	key, err := v.settings.linkKey()
	if err != nil {
		return err
	}
	next := v.PostFormValue("next")
	var t ticket
	signed, err := jwt.ParseSigned(v.PostFormValue("ticket"), []jose.SignatureAlgorithm{jose.HS256})
	if err != nil || signed.Claims(key, &t) != nil || t.Origin != v.origin.String() {
		return v.failSignIn(next, "That link is incomplete, or is for another gateway.")
	}
	if time.Since(t.Issued).Abs() > LinkLifetime {
		return v.failSignIn(next, "That link has expired.")
	}
	err = c.spend(v, permit.Use{ID: t.ID, IssuedAt: t.Issued, KeepUntil: t.Issued.Add(LinkLifetime)})
	if errors.Is(err, permit.ErrUsed) {
		return v.failSignIn(next, "That link has been used, or was made before the gateway started.")
	} else if err != nil {
		return fmt.Errorf("spending a link: %w", err)
	}
	person, err := callbound.NewCaller(t.Person)
	if err != nil {
		return err
	}
	return c.signIn(v, person, "", next)
}

// spend takes a link once in this process and its successors, and once among the replicas that share a database.
func (c *Console) spend(v *visit, use permit.Use) error {
	location := v.settings.config.Journal
	if err := c.spent.Use(v.Context(), use); err != nil || !location.IsURL() {
		return err
	}
	settings, err := pgurl.Parse(string(location))
	if err != nil {
		return err
	}
	db := stdlib.OpenDB(*settings.ConnConfig)
	defer db.Close()
	ctx, cancel := context.WithTimeout(v.Context(), callbound.DefaultStageTimeout)
	defer cancel()
	shared, err := useddb.New(ctx, db)
	if err != nil {
		return err
	}
	return shared.Use(ctx, use)
}
