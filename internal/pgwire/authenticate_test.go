package pgwire

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"
)

const createRoles = `CREATE ROLE ann LOGIN PASSWORD 'sesame'; CREATE ROLE bare LOGIN;
	CREATE ROLE barred PASSWORD 'sesame'; CREATE ROLE "é,=" LOGIN PASSWORD 'Ⅸ ª'`

// login returns the user that a connection gets, or the SQLSTATE and message that refuse it.
func login(t *testing.T, url, user, secret string) string {
	t.Helper()
	config, err := pgx.ParseConfig(url)
	check(t, err)
	config.User, config.Password = user, secret
	conn, err := pgx.ConnectConfig(t.Context(), config)
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code + " " + e.Message + e.Detail + e.Hint
	}
	check(t, err)
	defer conn.Close(t.Context())
	check(t, conn.QueryRow(t.Context(), "SELECT current_user").Scan(&user))
	return user
}

func failed(user string) string {
	return fmt.Sprintf("28P01 password authentication failed for user %q", user)
}

func TestPasswords(t *testing.T) {
	var log strings.Builder
	server := startServer(t, Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	server.connect(createRoles)
	for _, c := range [][3]string{
		{"ann", "sesame", "ann"}, {"é,=", "IX a", "é,="},
		{"ann", "barley", failed("ann")}, {"ann", "", failed("ann")}, {"sesame", "sesame", failed("sesame")},
		{"bare", "", failed("bare")}, {"heddle", "", failed("heddle")}, {"barred", "barley", failed("barred")},
		{"barred", "sesame", `28000 role "barred" is not permitted to log in`},
	} {
		if got := login(t, server.url(), c[0], c[1]); got != c[2] {
			t.Errorf("%s with %q: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
	check(t, server.Close())
	if !strings.Contains(log.String(), "role=ann") || regexp.MustCompile("sesame|barley|SCRAM").MatchString(log.String()) {
		t.Errorf("the log must have the failures and no secret:\n%s", &log)
	}
}

// offer starts a connection, and reads the request for a password.
func (c *rawClient) offer(user string) *rawClient {
	c.t.Helper()
	message := startupMessage()
	message.Parameters["user"] = user
	c.send(message).expect("AuthenticationSASL")
	return c
}

func initial(mechanism, data string) *pgproto3.SASLInitialResponse {
	return &pgproto3.SASLInitialResponse{AuthMechanism: mechanism, Data: []byte(data)}
}

// challenged sends the first message of SCRAM, and returns the answer.
func (c *rawClient) challenged(mechanism, first string) string {
	c.t.Helper()
	reply, err := c.send(initial(mechanism, first)).frontend.Receive()
	check(c.t, err)
	return string(reply.(*pgproto3.AuthenticationSASLContinue).Data)
}

// prove returns the last message of ann's login, unsent.
func (c *rawClient) prove(mechanism string, binding scram.ChannelBinding) *pgproto3.SASLResponse {
	client, err := scram.SHA256.NewClient("", "sesame", "")
	check(c.t, err)
	conversation := client.NewConversationWithChannelBinding(binding)
	first, err := conversation.Step("")
	check(c.t, err)
	last, err := conversation.Step(c.offer("ann").challenged(mechanism, first))
	check(c.t, err)
	return &pgproto3.SASLResponse{Data: []byte(last)}
}

func TestUnknownRolesLookReal(t *testing.T) {
	server, other := startServer(t, Config{}), startServer(t, Config{})
	admin := server.connect(createRoles)
	other.connect(createRoles)
	salt := func(s *testServer, user string) string {
		challenge := s.dial().offer(user).challenged(plainMechanism, "n,,n=,r=x")
		match := regexp.MustCompile(`^r=x.{32},s=(.{22}==),i=4096$`).FindStringSubmatch(challenge)
		if match == nil {
			t.Fatalf("%s is shown %s", user, challenge)
		}
		return match[1]
	}
	first := salt(server, "nobody")
	admin.send(query("ALTER ROLE ann PASSWORD 'barley'")).awaitReady()
	if salt(server, "nobody") != first {
		t.Error("the salt of an unknown role changed")
	}
	if salt(server, "bare") == first || salt(server, "ann") == first || salt(other, "nobody") == first {
		t.Error("the salt of an unknown role can be foreseen")
	}
}

func TestBadProofs(t *testing.T) {
	server, _ := startEncrypted(t)
	admin := server.dial().encrypt().send(startupMessage())
	admin.awaitReady()
	admin.send(query(createRoles)).awaitReady()
	dial := func() *rawClient { return server.dial().encrypt() }
	for _, message := range []pgproto3.FrontendMessage{
		query("SELECT 1"), &pgproto3.PasswordMessage{Password: "sesame"}, initial("PLAIN", "n,,n=,r=x"),
		initial(plainMechanism, ""), initial(plainMechanism, "n,a=heddle,n=,r=x"),
		initial(plainMechanism, "y,,n=,r=x"), // the offer of channel binding was taken out on the way
		initial(boundMechanism, "n,,n=,r=x"), initial(plainMechanism, "n,,n=,r="+strings.Repeat("x", maxStartupBytes)),
	} {
		dial().offer("ann").send(message).expect("FATAL 08P01; end")
	}

	c := dial()
	c.send(c.prove(boundMechanism, scram.ChannelBinding{Type: scram.ChannelBindingTLSServerEndpoint, Data: []byte("another")})).
		expect("FATAL 08P01; end")

	c = dial()
	proof := c.prove(plainMechanism, scram.ChannelBinding{})
	c.send(proof).expect("AuthenticationSASLFinal; AuthenticationOk")
	c = dial()
	c.prove(plainMechanism, scram.ChannelBinding{})
	c.send(proof).expect("FATAL 08P01; end")

	c = dial()
	proof = c.prove(plainMechanism, scram.ChannelBinding{})
	admin.send(query(`DROP ROLE ann, barred, "é,="`)).awaitReady()
	c.send(proof).expect("AuthenticationSASLFinal; FATAL 28P01; end")
}

// exposed is a loopback listener that claims an address that other machines could reach.
type exposed struct{ net.Listener }

func (exposed) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

func TestLastPasswordRemoved(t *testing.T) {
	server := startServer(t, Config{})
	admin := server.connect("CREATE ROLE ann LOGIN PASSWORD 'sesame'")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	go server.Serve(exposed{listener}) //nolint:errcheck // it ends with the server
	url := "postgres://" + listener.Addr().String()
	before := login(t, url, "ann", "sesame")
	admin.send(query("ALTER ROLE ann PASSWORD NULL")).awaitReady()
	got := [...]string{before, login(t, url, "ann", "sesame"), login(t, url, "heddle", ""), login(t, server.url(), "heddle", "")}
	if want := [...]string{"ann", failed("ann"), failed("heddle"), "heddle"}; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDriversLogIn(t *testing.T) {
	plain := startServer(t, Config{})
	plain.connect(createRoles)
	encrypted, options := startEncrypted(t)
	_, err := encrypted.pgx(options).Exec(t.Context(), createRoles)
	check(t, err)
	urls := []string{plain.address.String() + "/db?sslmode=disable", encrypted.address.String() + "/db" + options}
	bound := urls[1] + "&channel_binding=require"

	t.Run("pgx", func(t *testing.T) {
		if got := login(t, "postgres://"+bound, "ann", "sesame"); got != "ann" {
			t.Error(got)
		}
	})
	t.Run("psql", func(t *testing.T) {
		for _, url := range append(urls, bound, urls[1]+"&channel_binding=disable") {
			if got := run(t, "SELECT current_user", "psql", "-XAt", "postgres://ann:sesame@"+url); got != "ann\n" {
				t.Errorf("%s: %s", url, got)
			}
		}
	})
	t.Run("pgjdbc", func(t *testing.T) {
		runJava(t, "testdata/Login.java", "jdbc:postgresql://"+urls[0], "jdbc:postgresql://"+urls[1])
	})
}
