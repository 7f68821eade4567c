package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/callbound/callbound"
)

// Users has the access tokens that callers got by signing in to the upstream. Package signin makes one.
type Users interface {
	// Token returns the caller's access token, or a [*callbound.SignInError]. If refused is not empty,
	// the upstream has just answered 401 to that token, and another is wanted. It returns once ctx is done.
	Token(ctx context.Context, caller callbound.Caller, refused string) (UserToken, error)
}

// A UserToken is a caller's access token.
type UserToken struct {
	Access string
	// SignIn is the same for all the tokens that one sign-in leads to. It is no secret.
	SignIn string
}

// CheckSignIn is what an executor needs to be a [callbound.SignInChecker].
func (c *Client) CheckSignIn(ctx context.Context, caller callbound.Caller) (id string, _ error) {
	if c.config.Users == nil {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	own, err := c.config.Users.Token(ctx, caller, "")
	return own.SignIn, err
}

// userToken returns the access token for a request. An approved call gets none of a later sign-in.
func (c *Client) userToken(ctx context.Context, request *Request, refused string) (string, error) {
	own, err := c.config.Users.Token(ctx, request.caller(), refused)
	if err != nil || !request.Grant.Valid() {
		return own.Access, err
	}
	if approved := request.Grant.ApprovedSignIn(); approved != "" && approved != own.SignIn {
		return "", errors.New("the caller has signed in again since the call was approved")
	}
	return own.Access, nil
}

// sendAsUser sends a request with its caller's own token. After a 401 the token is
// renewed and the request is sent again, unless it is a write, which is left for the caller to repeat.
func (c *Client) sendAsUser(ctx context.Context, request *Request) (*Response, error) {
	caller := request.caller()
	accessToken, err := c.userToken(ctx, request, "")
	_, signedOut := errors.AsType[*callbound.SignInError](err)
	if signedOut && caller.Subject() == "" && !request.isLookup() {
		return c.sendWithoutUser(ctx, request, err)
	} else if err != nil {
		return nil, notSent(err)
	}
	response, err := c.sendWith(ctx, request, &token{header: "Bearer " + accessToken})
	if err != nil || response.Status != http.StatusUnauthorized {
		return response, err
	}
	response.Close()
	if accessToken, err = c.userToken(ctx, request, accessToken); err != nil {
		return nil, notSent(err)
	}
	if request.Grant.Valid() && !request.isRead() {
		return nil, notSent(errors.New("the upstream refused the caller's token, which has now been renewed"))
	}
	return c.sendWith(ctx, request, &token{header: "Bearer " + accessToken})
}

// sendWithoutUser tries a request that is for nobody, since some servers list their tools to anyone.
func (c *Client) sendWithoutUser(ctx context.Context, request *Request, signedOut error) (*Response, error) {
	response, err := c.sendWith(ctx, request, nil)
	if err == nil && response.Status == http.StatusUnauthorized {
		response.Close()
		return nil, notSent(fmt.Errorf("the server answers only its users, and %w", signedOut))
	}
	return response, err
}

func (c *Client) setsAuthorization(name string) bool {
	return (c.tokens != nil || c.config.Users != nil) && strings.EqualFold(name, "Authorization")
}
