package remote

import (
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func TestParse(t *testing.T) {
	for _, server := range []string{
		"ann:s%40cret@127.0.0.1:7?sslmode=require", "postgres://127.0.0.1:7/?user=ann&password=s@cret&sslmode=require",
		"host=127.0.0.1 port=7 user=ann password='s@cret' sslmode=require",
	} {
		c, err := Parse(server)
		if err != nil || c.Host != "127.0.0.1" || c.Port != 7 || c.User != "ann" || c.Password != "s@cret" || c.TLSConfig == nil {
			t.Errorf("%s: %+v, %v", server, c, err)
		}
	}
	for _, server := range []string{
		"ann:secret%@127.0.0.1", "ann:1/secret@127.0.0.1", "ann:a@secret@127.0.0.1", "password='secret", "password=a secret",
		"ann:secret@127.0.0.1?sslmode=odd", "127.0.0.1?password=a@secret",
	} {
		if _, err := Parse(server); err == nil || strings.Contains(err.Error()+sqlerr.From(err).Hint, "secret") {
			t.Errorf("%s: %v", server, err)
		}
	}
}
