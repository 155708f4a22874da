package pgwire

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/xdg-go/scram"

	"github.com/heddledb/heddle/internal/sqlerr"
)

var errPlain = sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "this server takes only connections that use TLS").
	WithHint("Connect with sslmode=verify-full, or at least sslmode=require.")

// encrypt answers a request for TLS.
func (c *connection) encrypt() error {
	if c.server.config.TLS == nil {
		c.socket.out = append(c.socket.out, 'N')
		return nil
	}
	// Anyone on the way could have added what came before the handshake, so it must not pass for encrypted.
	if c.socket.dismissWatcher(); c.input.Buffered() > 0 || len(c.socket.ahead) > 0 {
		return violation("received unencrypted data after SSL request")
	}
	c.socket.out = append(c.socket.out, 'S')
	if err := c.socket.flush(); err != nil {
		return err
	}
	stream := tls.Server(c.socket.conn, c.tlsConfig())
	if err := stream.HandshakeContext(c.socket.life); err != nil {
		c.server.refusals.Note(c.socket.conn, "the TLS handshake failed", "error", err)
		return c.socket.fail()
	}
	c.socket.stream = stream
	return nil
}

// tlsConfig returns the server's configuration, made to note the certificate that this client is shown.
func (c *connection) tlsConfig() *tls.Config {
	config := c.server.config.TLS.Clone()
	config.SessionTicketsDisabled = true // a resumed session is shown none
	if config.GetConfigForClient != nil {
		return config
	}
	if len(config.Certificates) == 1 {
		c.certificate = &config.Certificates[0]
	}
	if choose := config.GetCertificate; choose != nil {
		config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			chosen, err := choose(hello)
			if chosen != nil {
				c.certificate = chosen
			}
			return chosen, err
		}
	}
	return config
}

// channelBinding returns what ties a proof of a password to this server's certificate. It is empty if there is no
// certificate, or RFC 5929 has no hash for its kind, as for Ed25519.
func (c *connection) channelBinding() (binding scram.ChannelBinding) {
	if c.certificate == nil {
		return binding
	}
	if leaf, err := x509.ParseCertificate(c.certificate.Certificate[0]); err == nil {
		binding, _ = scram.NewTLSServerEndpointBinding(&tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}})
	}
	return binding
}
