package peer

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"math/big"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// leastSecretBytes guards against a word. Whoever can connect sees the public key, and can test guesses against it.
const leastSecretBytes = 16

var errStranger = sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "the two nodes have different cluster secrets")

// credentials derives one key pair from the secret. Each end of a connection proves that it holds the private key.
func credentials(secret []byte) (*tls.Config, error) {
	if len(secret) < leastSecretBytes {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the cluster secret is shorter than %d bytes", leastSecretBytes).
			WithHint("Make one with: head -c 32 /dev/urandom | base64")
	}
	seed, err := hkdf.Key(sha256.New, secret, nil, "heddle cluster port", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := ed25519.PublicKey(private[ed25519.SeedSize:])
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // the key itself is checked, so names, authorities and clocks play no part
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errStranger
			}
			return nil
		},
	}, nil
}
