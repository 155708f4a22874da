package httpapi

import (
	"context"
	"crypto/sha256"
	"net/http"

	"github.com/heddledb/heddle/internal/loopback"
	"github.com/heddledb/heddle/internal/password"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var (
	errPlain = refuse(http.StatusForbidden,
		sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "this server requires TLS").WithHint("Use https:// or wss://."))
	errAnonymous = sqlerr.New(sqlerr.InvalidPassword, "a user name and a password are needed")
)

// withSession gives a request a session of its own, as the role in its Authorization header.
func (s *server) withSession(handle func(http.ResponseWriter, *http.Request, *session.Session) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		own, err := s.loginBasic(r)
		if err != nil {
			return err
		}
		defer own.Close()
		ctx, end := context.WithCancelCause(r.Context())
		defer end(nil)
		own.Attend(session.Caller{Protocol: "http", Address: r.RemoteAddr, Cancel: func() { end(nil) }, End: end})
		return orCause(ctx, handle(w, r.WithContext(ctx), own))
	}
}

func (s *server) loginBasic(r *http.Request) (*session.Session, error) {
	user, secret, ok := r.BasicAuth()
	if !ok && r.Header.Get("Authorization") != "" {
		return nil, sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "the Authorization header is not of the scheme Basic")
	}
	return s.login(r.Context(), connOf(r), user, secret)
}

func (s *server) login(ctx context.Context, c *conn, user, secret string) (*session.Session, error) {
	if err := value.CheckText(user); err != nil {
		return nil, err
	}
	proved, err := s.authenticate(ctx, c, user, secret)
	if err != nil {
		return nil, err
	}
	own, err := s.db.Login(map[string]string{"user": user}, proved)
	if err != nil {
		return nil, err
	}
	if err := c.admit(); err != nil {
		own.Close()
		return nil, err
	}
	return own, nil
}

// authenticate returns the verifier that the client has satisfied, or nil if it needs no password. The rule for that is
// the SQL port's.
func (s *server) authenticate(ctx context.Context, c *conn, user, secret string) (*password.Verifier, error) {
	ctx, cancel := context.WithTimeout(ctx, strangerTime/2)
	defer cancel()
	if err := s.db.AwaitRoles(ctx); err != nil {
		return nil, err
	}
	if s.loopback && loopback.Is(c.RemoteAddr()) && !s.db.HasPasswords() {
		return nil, nil
	} else if user == "" {
		return nil, errAnonymous
	}
	verifier, genuine := s.db.Verifier(user)
	digest := sha256.Sum256([]byte(verifier.Text() + "\x00" + secret))
	switch {
	case (digest == c.proof || verifier.Matches(secret)) && genuine:
		c.proof = digest
		return verifier, nil
	case genuine:
		s.refusals.Note(c, "a client gave a wrong password", "role", user)
	default: // the name may be a password that was typed in the wrong place
		s.refusals.Note(c, "a client named a role that does not exist or has no password")
	}
	return nil, sqlerr.New(sqlerr.InvalidPassword, "password authentication failed for user %q", user)
}
