package server

import (
	"bytes"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/pgtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCertificateFollowsItsFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		certFile, keyFile := pgtest.Certificate(t)
		newCert, newKey := pgtest.Certificate(t)
		var log strings.Builder
		config, err := TLS(certFile, keyFile, slog.New(slog.NewTextHandler(&log, nil)))
		must(t, err)
		shown := func() []byte {
			time.Sleep(rereadPeriod)
			certificate, err := config.GetCertificate(nil)
			must(t, err)
			return certificate.Certificate[0]
		}
		first := shown()
		must(t, os.Rename(newCert, certFile))
		shown()
		if !bytes.Equal(shown(), first) || strings.Count(log.String(), "does not match") != 1 {
			t.Errorf("with half of a new pair, want the old one and one warning:\n%s", &log)
		}
		must(t, os.Rename(newKey, keyFile))
		if bytes.Equal(shown(), first) {
			t.Error("the new pair is not in use")
		}
	})
}

func TestPortsBeyondLoopbackNeedAPassword(t *testing.T) {
	db, err := heddle.Open(heddle.Config{})
	must(t, err)
	defer db.Close()
	local, exposed := &net.TCPAddr{IP: net.IPv6loopback}, &net.TCPAddr{IP: net.IPv4zero}
	must(t, checkPorts(db, local, local))
	for flag, err := range map[string]error{"--listen": checkPorts(db, exposed, local), "--http": checkPorts(db, local, exposed)} {
		if err == nil || !strings.HasPrefix(err.Error(), flag) || !strings.Contains(Explain(err), "--admin-password-file") {
			t.Errorf("%s: %v", flag, err)
		}
	}
	must(t, setFirstPassword(t.Context(), db, "it's"))
	must(t, checkPorts(db, exposed, exposed))

	if empty := (Config{Database: heddle.Config{Dir: t.TempDir()}}); empty.mayHavePasswords() || new(Config).mayHavePasswords() {
		t.Error("a new database would bind its ports before it is refused")
	}
}
