package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/term"

	"github.com/heddledb/heddle/internal/script"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/terminal"
)

// connectTimeout ends the wait for something that accepts a connection and then says nothing.
const connectTimeout = 10 * time.Second

var (
	keywords = regexp.MustCompile(`^\s*\w+\s*=`)
	// strayAt finds a URL whose password has a character that ends it early, so that the rest would pass for a host.
	strayAt = regexp.MustCompile(`^\w+://[^/?#@]*([?#].*|[/@][^=]*)@`)
)

// Connect connects to a server, which is HOST:PORT, a postgres:// URL or libpq's keyword=value pairs. What that leaves
// out comes from libpq's variables and files. On a terminal it asks for a password that is needed and missing.
func Connect(ctx context.Context, server string) (*pgconn.PgConn, error) {
	config, err := Parse(server)
	if err != nil {
		return nil, err
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if refused && refusal.Code == string(sqlerr.InvalidPassword) && config.Password == "" {
		if config.Password, err = askPassword(config.User); err != nil {
			return nil, err
		}
		conn, err = pgconn.ConnectConfig(ctx, config)
	}
	return conn, explainConnect(err)
}

// Parse reads a server as Connect takes it. It repeats none of the text in its errors: in one that is malformed, nobody can tell where the password is.
func Parse(server string) (*pgconn.Config, error) {
	if !strings.Contains(server, "://") && !keywords.MatchString(server) {
		server = "postgres://" + server
	}
	config, err := pgconn.ParseConfig(server)
	if unread, ok := errors.AsType[*os.PathError](err); ok {
		return nil, unread
	} else if err != nil || strayAt.MatchString(server) {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the address of the server or one of the PG variables is malformed").
			WithHint("Write HOST:PORT, postgres://USER@HOST:PORT?sslmode=verify-full or 'host=HOST port=PORT user=USER'. " +
				"In a URL, a password's punctuation must be percent-encoded.")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "heddle")
	if config.MaxProtocolVersion == "3.0" {
		config.MaxProtocolVersion = "3.2" // for its long cancel key
	}
	return config, nil
}

func askPassword(user string) (string, error) {
	if !terminal.Is(os.Stdin) {
		return "", sqlerr.New(sqlerr.InvalidPassword, "the server wants a password for user %q", user).
			WithHint("Put it in PGPASSWORD or ~/.pgpass. PGUSER names another user.")
	}
	fmt.Fprintf(os.Stderr, "Password for user %s: ", terminal.Escape(user))
	defer fmt.Fprintln(os.Stderr)
	input := int(os.Stdin.Fd())
	state, err := term.MakeRaw(input) // so that Ctrl-C too leaves the terminal as it was
	if err != nil {
		return "", err
	}
	defer term.Restore(input, state) //nolint:errcheck // it worked a moment ago
	password, err := term.NewTerminal(unechoed{os.Stdin}, "").ReadPassword("")
	if err != nil && !errors.Is(err, term.ErrPasteIndicator) {
		return "", sqlerr.New(sqlerr.InvalidPassword, "no password was given")
	}
	return password, nil
}

// unechoed is a terminal that shows nothing.
type unechoed struct{ *os.File }

func (unechoed) Write(p []byte) (int, error) { return len(p), nil }

func explainConnect(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return Failure(script.Statement{}, refusal)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return sqlerr.New(sqlerr.ConnectionFailure, "the server's certificate is not trusted: %v", untrusted.Err).
			WithHint("Name its authority with sslrootcert or PGSSLROOTCERT, and use a host name that it is for.")
	}
	if unreached, ok := errors.AsType[*net.OpError](err); ok {
		return sqlerr.New(sqlerr.ConnectionFailure, "could not connect: %v", unreached).
			WithHint(`Start a server with "heddle serve", or name one with --server.`)
	}
	return err
}
