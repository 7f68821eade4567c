package signin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/callbound/callbound"
)

// Refreshing.
//
// Many providers take a refresh token once, and end the whole sign-in if they see it again. So a process first marks
// the stored sign-in as refreshing, by a swap that only one can win. The others wait for the new tokens to be stored.
//
// A mark that has not changed for takeOverAfter was left by a process that died. Each waiter measures that by its own
// clock, so replicas' clocks need not agree. Nobody knows whether that process spent the refresh token, so the one that
// takes over presents it. If it was not spent, all is well. If it was, its successor is lost anyway: the provider
// refuses, and the caller is asked to sign in again.

const (
	providerTimeout = 10 * time.Second
	pollInterval    = 50 * time.Millisecond
	// refusalPause keeps an endpoint that refuses every token from causing a refresh with each call.
	refusalPause = time.Minute
)

// takeOverAfter is well beyond the time for which a live process holds the mark.
var takeOverAfter = 3 * providerTimeout

var errSignedOut = errors.New("the caller is not signed in")

// current returns the caller's sign-in with an access token that is fit for use.
func (u *Upstream) current(ctx context.Context, caller callbound.CallerID, refused string) (*signIn, error) {
	stored, err := u.load(ctx, caller)
	switch {
	case err != nil:
		return nil, err
	case stored.signIn == nil:
		return nil, errSignedOut
	}
	wasRefused := stored.AccessToken == refused
	switch {
	case !wasRefused && !stored.due() && !stored.Refreshing:
		return stored.signIn, nil
	case stored.RefreshToken == "", wasRefused && time.Since(stored.RefusedAt) < refusalPause && !stored.Refreshing:
		return nil, errSignedOut
	}
	renewed := u.refreshing.DoChan(stored.Serial, func() (any, error) {
		// It goes on if the caller leaves, or the new tokens could be lost.
		ctx, cancel := context.WithTimeout(context.Background(), takeOverAfter+3*providerTimeout)
		defer cancel()
		return u.renew(ctx, caller, stored.Serial, wasRefused)
	})
	select {
	case result := <-renewed:
		return result.Val.(*signIn), result.Err
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for the caller's sign-in to be refreshed: %w", ctx.Err())
	}
}

// renew returns the tokens that follow those of a serial, whichever process gets them.
func (u *Upstream) renew(ctx context.Context, caller callbound.CallerID, serial string, refused bool) (*signIn, error) {
	var seen []byte
	var seenAt time.Time
	for {
		stored, err := u.load(ctx, caller)
		switch {
		case err != nil:
			return nil, err
		case stored.signIn == nil:
			return nil, errSignedOut
		case stored.Serial != serial:
			return stored.signIn, nil
		case !bytes.Equal(stored.sealed, seen):
			seen = stored.sealed
			seenAt = time.Now()
		}
		if stored.Refreshing && time.Since(seenAt) < takeOverAfter {
			err = sleep(ctx, pollInterval)
		} else {
			err = u.refresh(ctx, stored, refused)
		}
		if err != nil {
			return nil, err
		}
	}
}

// refresh changes the stored sign-in, unless another process was first.
func (u *Upstream) refresh(ctx context.Context, stored row, refused bool) error {
	// The time runs from before the mark, so that a process that stalls sends nothing once it has been taken for dead.
	limited, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	marked := *stored.signIn
	marked.Refreshing = true
	held, won, err := u.swap(limited, stored, &marked)
	if !won {
		return err
	}
	log := u.log(stored.caller)
	if stored.Refreshing {
		log.Warn("an earlier refresh was cut short, and may have spent the refresh token")
	}
	next, failure := u.requestTokens(limited, stored.Client, url.Values{
		"grant_type": {"refresh_token"}, "refresh_token": {stored.RefreshToken},
	})
	switch {
	case failure == nil:
		next.ID = stored.ID
		if refused {
			next.RefusedAt = time.Now()
		}
	case errors.Is(failure, errEnded):
		log.Info("the provider has ended a sign-in", "cause", failure)
		failure = nil
	default: // An outage signs nobody out.
		next = stored.signIn
		next.Refreshing = false
	}
	return errors.Join(failure, u.release(ctx, held, next))
}

// release stores what a refresh gave. It outlasts a short outage of the store, since new tokens exist nowhere else.
func (u *Upstream) release(ctx context.Context, held row, next *signIn) error {
	for {
		_, _, err := u.swap(ctx, held, next)
		if err == nil || sleep(ctx, 10*pollInterval) != nil {
			return err
		}
	}
}
