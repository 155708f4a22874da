package foreign_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/heddledb/heddle"
)

// A sender that is told 400 gives its records up.
func TestAnOutageIsNoFaultOfARequest(t *testing.T) {
	t.Parallel()
	d := newDirectory()
	n := start(t, d.config(), customers, "CREATE TABLE orders (customer int, name text)",
		"CREATE FUNCTION named() RETURNS trigger LANGUAGE sql AS $$ SELECT name FROM customers WHERE id = new.customer $$",
		"CREATE TRIGGER named BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION named()")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	served := make(chan error, 1)
	go func() { served <- n.ServeWeb(t.Context(), listener, heddle.WebConfig{}) }()
	t.Cleanup(func() { must(t, <-served) })

	for _, want := range []int{http.StatusServiceUnavailable, http.StatusOK} {
		d.setDown(want != http.StatusOK)
		response, err := http.Post("http://"+listener.Addr().String()+"/v1/ingest/orders", "application/json", strings.NewReader(`{"customer": 1}`))
		must(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if must(t, err); response.StatusCode != want {
			t.Errorf("got %d %s, want %d", response.StatusCode, body, want)
		}
	}
	n.expect("TABLE orders", "1 c1")
}
