package deploy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/gateway/keys"
	"github.com/callbound/callbound/journal"
	"github.com/callbound/callbound/signin"
	"github.com/callbound/callbound/upstream"
)

// A SignInHost is what a running gateway lends to its callers' sign-ins.
type SignInHost struct {
	Journal *journal.Journal
	// Auth is nil unless the gateway serves HTTP, and so has links.
	Auth callbound.Authenticator
}

// signIns opens at its first use, so that checking a configuration needs no journal and makes no key.
type signIns struct {
	config *config.Config
	// host is nil in a command.
	host func() SignInHost

	mu      sync.Mutex
	service *signin.Service
	// own is the journal, if it was opened here.
	own *journal.Journal
}

// SignIns returns the service of the upstreams that have `oauth.per_user`, or nil if there are none.
func (d *Deployment) SignIns(ctx context.Context) (*signin.Service, error) {
	if d.signIns == nil {
		return nil, nil
	}
	return d.signIns.open(ctx)
}

func (s *signIns) open(ctx context.Context) (*signin.Service, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.service != nil {
		return s.service, nil
	}
	options, err := s.options(ctx)
	if err != nil {
		return nil, err
	}
	service, err := signin.New(options)
	if err != nil {
		return nil, err
	}
	for name, settings := range s.config.Upstreams {
		if !settings.PerUser() {
			continue
		}
		if _, err := service.Add(signInConfig(name, settings)); err != nil {
			return nil, err
		}
	}
	s.service = service
	return service, nil
}

func (s *signIns) options(ctx context.Context) (options signin.Options, err error) {
	c := s.config
	options.Claim = c.Connect.Claim
	options.OIDC = (*signin.OIDC)(c.Connect.OIDC)
	for _, auth := range c.Auth {
		if options.OIDC != nil && auth.Issuer == options.OIDC.Issuer {
			options.SubjectPrefix = auth.Prefix
		}
	}
	options.Command = s.command
	if s.host == nil {
		options.Store, err = s.joinJournal(ctx)
	} else {
		options.Store = s.host().Journal
		options.Auth = s.host().Auth
	}
	if err != nil {
		return options, err
	}
	if options.Auth != nil {
		options.URL = c.BaseURL()
	}
	options.Secret, err = keys.Folder(c.Keys).SignInSecret()
	return options, err
}

// joinJournal makes no journal, since a new one would not be the gateway's.
func (s *signIns) joinJournal(ctx context.Context) (*journal.Journal, error) {
	if s.own != nil {
		return s.own, nil
	}
	existing, err := journal.Open(ctx, string(s.config.Journal), journal.ReadOnly())
	if err != nil {
		return nil, err
	}
	existing.Close()
	s.own, err = journal.Open(ctx, string(s.config.Journal))
	return s.own, err
}

func (s *signIns) close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.own == nil {
		return
	}
	if err := s.own.Close(); err != nil {
		slog.Warn("the journal did not close cleanly", "error", err)
	}
}

// command names the configuration, since a client starts a stdio gateway in a folder that its user does not know.
func (s *signIns) command(upstream string) string {
	file := s.config.File
	if strings.ContainsAny(file, " \t\"$&()*;<>?`|") {
		file = "'" + strings.ReplaceAll(file, "'", `'\''`) + "'"
	} else if strings.Contains(file, "'") {
		file = strconv.Quote(file)
	}
	return fmt.Sprintf("callbound connect %s -c %s", upstream, file)
}

// users has the tokens of one upstream's callers.
type users struct {
	*signIns
	name string
}

// Token implements upstream.Users. A process that serves one person lists the upstream's tools as that person.
// A gateway that serves many never borrows a user's token for that.
func (u users) Token(ctx context.Context, caller callbound.Caller, refused string) (none upstream.UserToken, _ error) {
	if caller.Subject() == "" && (u.host == nil || u.host().Auth == nil) {
		caller = u.localCaller(ctx)
	}
	service, err := u.open(ctx)
	if err != nil && u.host == nil {
		return none, errors.Join(&callbound.SignInError{Upstream: u.name, Command: u.command(u.name)}, err)
	} else if err != nil {
		return none, err
	}
	return service.Upstream(u.name).Token(ctx, caller, refused)
}

// localCaller is a stranger if whoever runs the process cannot be told.
func (s *signIns) localCaller(ctx context.Context) (caller callbound.Caller) {
	auth, err := Authenticator(s.config)
	if err != nil {
		return caller
	}
	if identify, err := LocalCaller(s.config, auth); err == nil {
		caller, _ = identify(ctx)
	}
	return caller
}
