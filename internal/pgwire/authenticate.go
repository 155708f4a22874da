package pgwire

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/heddledb/heddle/internal/password"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// The SASL mechanisms. The second also proves that both ends see the same certificate.
const (
	plainMechanism = "SCRAM-SHA-256"
	boundMechanism = "SCRAM-SHA-256-PLUS"
)

// errMalformedProof stands for all of the library's errors, which quote what the client sent.
var errMalformedProof = violation("malformed SCRAM message, or its channel binding does not match")

// authenticate returns the verifier that the client has satisfied, or nil if it needs no password.
//
// Only a client from this machine, on a port that no other can reach, may need none. So a port that was opened to the
// network lets nobody in once the last password is gone.
func (c *connection) authenticate(user string) (*password.Verifier, error) {
	db := c.server.db
	ctx, cancel := context.WithTimeout(c.socket.life, startupTime/2)
	defer cancel()
	if err := db.AwaitRoles(ctx); err != nil {
		return nil, err
	}
	if c.local && !db.HasPasswords() {
		return nil, nil
	}
	verifier, genuine := db.Verifier(user)
	farewell, proved, err := c.challenge(verifier)
	if err != nil {
		return nil, err
	}
	if proved && genuine {
		c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(farewell)})
		return verifier, nil
	}
	switch {
	case genuine:
		c.server.refusals.Note(c.socket.conn, "a client gave a wrong password", "role", user)
	case db.HasPasswords(): // the name may be a password that was typed in the wrong place
		c.server.refusals.Note(c.socket.conn, "a client named a role that does not exist or has no password")
	default:
		c.server.refusals.Note(c.socket.conn, "no role has a password any more, so nobody can connect to this port")
	}
	return nil, sqlerr.New(sqlerr.InvalidPassword, "password authentication failed for user %q", user)
}

// challenge runs SCRAM. If the client proves that it has the password, farewell is the server's own proof.
func (c *connection) challenge(v *password.Verifier) (farewell string, proved bool, err error) {
	server, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { // clients leave the name out
		factors := scram.KeyFactors{Salt: string(v.Salt), Iters: v.Iterations}
		return scram.StoredCredentials{KeyFactors: factors, StoredKey: v.StoredKey, ServerKey: v.ServerKey}, nil
	})
	if err != nil {
		return "", false, err
	}
	mechanisms, binding := []string{plainMechanism}, c.channelBinding()
	if binding.IsSupported() {
		mechanisms = []string{boundMechanism, plainMechanism}
	}
	c.send(&pgproto3.AuthenticationSASL{AuthMechanisms: mechanisms})

	var first pgproto3.SASLInitialResponse
	body, err := c.input.saslMessage()
	if err != nil {
		return "", false, err
	}
	var conversation *scram.ServerConversation
	switch {
	case first.Decode(body) != nil:
		return "", false, errMalformedProof
	case first.AuthMechanism == plainMechanism:
		conversation = server.NewConversationWithChannelBinding(binding)
	case first.AuthMechanism == boundMechanism && binding.IsSupported():
		conversation = server.NewConversationWithChannelBindingRequired(binding)
	default:
		return "", false, violation("client selected an invalid SASL authentication mechanism")
	}
	reply, err := conversation.Step(string(first.Data))
	if err != nil || conversation.AuthzID() != "" {
		return "", false, errMalformedProof
	}
	c.send(&pgproto3.AuthenticationSASLContinue{Data: []byte(reply)})

	if body, err = c.input.saslMessage(); err != nil {
		return "", false, err
	}
	if reply, err = conversation.Step(string(body)); err != nil && reply != scram.ErrInvalidProof {
		return "", false, errMalformedProof
	}
	return reply, conversation.Valid(), nil
}
