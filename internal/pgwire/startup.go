package pgwire

import (
	"crypto/rand"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// startupTime is how long a new connection has to say who it is.
const startupTime = 10 * time.Second

// The codes that a first packet may have in place of a protocol version.
const (
	cancelCode = 80877102
	sslCode    = 80877103
	gssCode    = 80877104
)

// The lengths of a cancel key: all that protocol 3.0 has room for, and what PostgreSQL gives in 3.2.
const (
	shortKeyBytes = 4
	longKeyBytes  = 32
)

// startup runs a connection up to its first ReadyForQuery. If it came only to cancel, it leaves it without a session.
func (c *connection) startup() error {
	defer time.AfterFunc(startupTime, func() { c.socket.conn.Close() }).Stop()
	for asked := []uint32{}; ; {
		code, body, err := c.input.startupPacket()
		if err != nil {
			return err
		}
		if slices.Contains(asked, code) {
			return violation("encryption was asked for twice")
		}
		switch asked = append(asked, code); code {
		case gssCode:
			c.socket.out = append(c.socket.out, 'N')
		case sslCode:
			if err := c.encrypt(); err != nil {
				return err
			}
		case cancelCode:
			c.cancelAnother(body)
			return nil
		default:
			if c.server.config.RequireTLS && !c.socket.encrypted() {
				return errPlain
			}
			parameters, err := c.negotiate(code, body)
			if err != nil {
				return err
			}
			return c.connect(parameters)
		}
	}
}

// cancelAnother serves a cancel request. One with a wrong key keeps its place among the strangers for a while, so that
// all of them together can try only some hundreds of keys a second.
func (c *connection) cancelAnother(body []byte) {
	var request pgproto3.CancelRequest
	if request.Decode(body) != nil || !c.server.cancel(&request) {
		return
	}
	c.socket.conn.Close()
	select {
	case <-time.After(strangerGrace):
	case <-c.server.life.Done():
	}
}

// negotiate returns the parameters of a startup message, and tells a client that wants more than protocol 3.2 to do
// without. That differs from 3.0 only in the length of the cancel key.
func (c *connection) negotiate(version uint32, body []byte) (map[string]string, error) {
	if major, minor := version>>16, uint16(version); major != 3 {
		return nil, sqlerr.Unsupported("frontend protocol %d.%d", major, minor)
	}
	var message pgproto3.StartupMessage
	binary.BigEndian.PutUint32(body, pgproto3.ProtocolVersion30) // every minor version has the same layout
	if message.Decode(body) != nil || !utf8.Valid(body[4:]) {
		return nil, violation("invalid startup packet layout or encoding")
	}
	parameters, err := parseOptions(message.Parameters["options"])
	if err != nil {
		return nil, err
	}
	var extensions []string
	for _, name := range slices.Sorted(maps.Keys(message.Parameters)) {
		if strings.HasPrefix(name, "_pq_.") {
			extensions = append(extensions, name)
		} else if name != "options" {
			parameters[strings.ToLower(name)] = message.Parameters[name]
		}
	}
	agreed, keyBytes := uint32(pgproto3.ProtocolVersion30), shortKeyBytes
	if version >= pgproto3.ProtocolVersion32 {
		agreed, keyBytes = pgproto3.ProtocolVersion32, longKeyBytes
	}
	if version != agreed || extensions != nil {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: agreed, UnrecognizedOptions: extensions})
	}
	c.key.SecretKey = make([]byte, keyBytes)
	return parameters, nil
}

// parseOptions reads the settings in the parameter "options": each is "-c name=value" or "--name=value".
func parseOptions(options string) (map[string]string, error) {
	settings := make(map[string]string)
	for words := splitOptions(options); len(words) > 0; words = words[1:] {
		word := words[0]
		if word == "-c" && len(words) > 1 {
			words = words[1:]
			word += words[0]
		}
		name, text, assigns := strings.Cut(word, "=")
		if !assigns || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return nil, sqlerr.New(sqlerr.SyntaxError, "invalid argument in options: %s", word).
				WithHint("Write each as -c name=value.")
		}
		settings[strings.ToLower(strings.ReplaceAll(name[2:], "-", "_"))] = text
	}
	return settings, nil
}

// splitOptions cuts at white space that no backslash protects.
func splitOptions(options string) (words []string) {
	var word []rune
	escaped := false
	for _, r := range options + " " {
		switch {
		case escaped:
			word, escaped = append(word, r), false
		case r == '\\':
			escaped = true
		case !unicode.IsSpace(r):
			word = append(word, r)
		case len(word) > 0:
			words, word = append(words, string(word)), nil
		}
	}
	return words
}

func (c *connection) connect(parameters map[string]string) error {
	c.linking = parameters[linkParameter] != ""
	delete(parameters, linkParameter)
	proved, err := c.authenticate(parameters["user"])
	if err != nil {
		return err
	}
	if c.session, err = c.server.db.Login(parameters, proved); err != nil {
		return err
	}
	c.key.ProcessID = uint32(c.session.ID())
	rand.Read(c.key.SecretKey)
	if err := c.server.admit(c); err != nil {
		return err
	}
	c.leaveLobby()
	c.session.Attend(session.Caller{
		Protocol: "postgres", Address: c.socket.conn.RemoteAddr().String(), Cancel: c.cancelStatement, End: c.terminate,
	})
	c.send(&pgproto3.AuthenticationOk{})
	c.reportSettings()
	c.send(&c.key)
	return c.ready()
}
