package server

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

// rereadPeriod is how stale the certificate may be when a client connects.
const rereadPeriod = time.Second

// TLS returns a configuration that shows the certificate in two PEM files, and follows them when they are replaced.
func TLS(certFile, keyFile string, logger *slog.Logger) (*tls.Config, error) {
	c := &certificate{certFile: certFile, keyFile: keyFile, logger: logger}
	if err := c.read(); err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{GetCertificate: c.get, MinVersion: tls.VersionTLS12}, nil
}

type certificate struct {
	certFile, keyFile string
	logger            *slog.Logger

	mutex     sync.Mutex
	readAt    time.Time
	cert, key []byte // as last read
	current   *tls.Certificate
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if time.Since(c.readAt) >= rereadPeriod {
		if err := c.read(); err != nil {
			c.logger.Warn("cannot load the new TLS certificate, so the old one stays in use", "error", err)
		}
	}
	return c.current, nil
}

// read loads the files if they have changed, so each fault in them is returned once.
func (c *certificate) read() error {
	c.readAt = time.Now()
	cert, certErr := os.ReadFile(c.certFile)
	key, keyErr := os.ReadFile(c.keyFile)
	if c.current != nil && bytes.Equal(cert, c.cert) && bytes.Equal(key, c.key) {
		return nil
	}
	c.cert, c.key = cert, key
	pair, err := tls.X509KeyPair(cert, key)
	if err := cmp.Or(certErr, keyErr, err); err != nil {
		return err
	}
	c.current = &pair
	return nil
}
