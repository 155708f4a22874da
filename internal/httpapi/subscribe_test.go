package httpapi

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

// stream is a reader of server-sent events.
type stream struct {
	t     *testing.T
	lines *bufio.Reader
	id    string
	close func() error
}

func (s site) listen(query string, headers ...string) *stream {
	s.t.Helper()
	response := s.open("GET", "/v1/subscribe?sql="+query, "", headers...)
	if media := response.Header.Get("Content-Type"); media != "text/event-stream" {
		s.t.Fatalf("got %s of %s", response.Status, media)
	}
	return &stream{t: s.t, lines: bufio.NewReader(response.Body), close: response.Body.Close}
}

// want returns the data of the next event.
func (s *stream) want(part string) (data string) {
	s.t.Helper()
	for {
		line, err := s.lines.ReadString('\n')
		must(s.t, err)
		switch name, text, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); name {
		case "id":
			s.id = text
		case "data":
			data = text
		case "":
			if !strings.Contains(data, part) || !json.Valid([]byte(data)) {
				s.t.Fatalf("got %.500s, want %s", data, part)
			}
			return data
		}
	}
}

func TestEventsResume(t *testing.T) {
	s := start(t, Config{})
	s.do(`CREATE TABLE t (id int PRIMARY KEY, a text); INSERT INTO t VALUES (1, E'two\nlines'), (9, '')`)
	query := url.QueryEscape(`SELECT * FROM t WHERE id < $1`) + "&params=[5]"
	first := s.listen(query)
	first.want(`{"columns":[{"name":"id","type":"int4"},{"name":"a","type":"text"}],"key":[0],"events":false,"durable":false}`)
	first.want(`{"changes":[{"op":"insert","row":[1,"two\nlines"]}]}`)
	s.do(`UPDATE t SET a = 'b'; INSERT INTO t VALUES (2, 'c')`)
	first.want(`{"changes":[{"op":"update","old":[1,"two\nlines"],"row":[1,"b"]},{"op":"insert","row":[2,"c"]}]}`)
	must(t, first.close())

	s.do(`DELETE FROM t WHERE id = 1`)
	second := s.listen(query, "Last-Event-ID", first.id)
	second.want(`"columns"`)
	second.want(`{"changes":[{"op":"delete","row":[1,"b"]}]}`)
	lost := s.listen(query, "Last-Event-ID", "1.1")
	lost.want(`"columns"`)
	lost.want(`{"reset":true,"changes":[{"op":"insert","row":[2,"c"]}]}`)

	s.do(`INSERT INTO t SELECT -i, 'many' FROM generate_series(1, 10000) i`)
	if n := strings.Count(second.want("many"), "insert"); n != 10000 {
		t.Errorf("one event has %d rows of a commit", n)
	}
	whole := s.listen("SUBSCRIBE+t+WITH+(snapshot=false)")
	whole.want(`"columns"`)
	whole.want(`{"changes":[]}`)
	s.ask("GET", "/v1/subscribe?sql=t", "", "Last-Event-ID", "odd").want(400, "not a position")
	s.ask("GET", "/v1/subscribe?sql=SELECT+1/(id-9)+FROM+t", "").want(400, "22012")
	s.ask("GET", "/v1/subscribe?sql=DELETE+FROM+t", "").want(400, "42601")
	s.stop()
	second.want("57P01")
}

// peer is a client of /v1/live.
type peer struct {
	t       *testing.T
	ws      *websocket.Conn
	waiting []json.RawMessage
}

func (s site) dial() *peer {
	s.t.Helper()
	ws, response, err := websocket.Dial(s.t.Context(), s.url+"/v1/live",
		&websocket.DialOptions{HTTPClient: s.client, CompressionMode: websocket.CompressionContextTakeover})
	must(s.t, err)
	s.t.Cleanup(func() { _ = ws.CloseNow() })
	if !strings.Contains(response.Header.Get("Sec-WebSocket-Extensions"), "permessage-deflate") {
		s.t.Error("the WebSocket is not compressed")
	}
	ws.SetReadLimit(-1)
	p := &peer{t: s.t, ws: ws}
	p.send(fmt.Sprintf(`{"type": "hello", "user": %q, "password": %q}`, s.user, s.password))
	return p
}

func (p *peer) send(text string) {
	p.t.Helper()
	must(p.t, p.ws.Write(p.t.Context(), websocket.MessageText, []byte(text)))
}

// want checks the next message that is no heartbeat.
func (p *peer) want(parts ...string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	for len(p.waiting) == 0 || strings.Contains(string(p.waiting[0]), "heartbeat") {
		_, text, err := p.ws.Read(ctx)
		must(p.t, err)
		must(p.t, json.Unmarshal(text, &p.waiting))
	}
	got := string(p.waiting[0])
	p.waiting = p.waiting[1:]
	for _, part := range parts {
		if !strings.Contains(got, part) {
			p.t.Fatalf("got %s, want %s", got, part)
		}
	}
}

func TestLiveSendsKeysAndChangedColumns(t *testing.T) {
	s := start(t, Config{})
	s.do(`CREATE TABLE t (a text, id int PRIMARY KEY, b int); INSERT INTO t VALUES ('long', 1, 1); CREATE SUBSCRIPTION d AS TABLE t`)
	var peers []*peer
	for _, subject := range []string{`t`, `SELECT a, b FROM t`, `d`} {
		p := s.dial()
		p.want("welcome")
		p.send(`{"type": "subscribe", "id": 7, "compact": true, "sql": "` + subject + `"}`)
		p.want(`"subscribed"`)
		p.want(`"op":"insert"`, `"position"`)
		peers = append(peers, p)
	}
	s.do(`UPDATE t SET b = 2`)
	peers[0].want(`"changes":[{"op":"update","key":[1],"set":{"2":2}}]`)
	peers[1].want(`"changes":[{"op":"update","key":["long",1],"set":{"1":2}}]`)
	peers[2].want(`"changes":[{"op":"update","old":["long",1,1],"row":["long",1,2]}]`)
	s.do(`DELETE FROM t`)
	peers[0].want(`"changes":[{"op":"delete","key":[1]}]`)

	peers[0].send(`{"type": "cancel", "id": 7}`)
	peers[0].want(`"id":7`, "57014")
	s.rows(`SELECT count(*) FROM heddle.subscriptions`, `[["2"]]`)
	peers[0].send(`{"type": "subscribe", "id": 7, "sql": "nothing"}`)
	peers[0].want(`"id":7`, "42P01")
	peers[1].want(`"op":"delete"`)
	peers[1].send(`{"type": "query", "id": 7, "sql": "SELECT 1"}`)
	peers[1].want("fatal", "id 7 is in use")
	s.stop()
	peers[0].want("fatal", "57P01")
}

func TestLiveKeepsToItsCredit(t *testing.T) {
	s := start(t, Config{})
	s.do(`CREATE TABLE t (id int)`)
	p := s.dial()
	p.want("welcome")
	p.send(`{"type": "subscribe", "id": 1, "sql": "t", "credit": 1}`)
	p.want(`"subscribed"`)
	p.want(`"changes":[]`)
	s.do(`INSERT INTO t VALUES (1)`)
	p.send(`{"type": "subscribe", "id": 2, "sql": "t"}`)
	p.want(`"subscribed","id":2`)
	p.want(`"changes","id":2`)
	p.send(`{"type": "credit", "id": 1, "credit": 1}`)
	p.want(`"changes","id":1`, `"row":[1]`)
}

func TestLiveEndsAnIdleTransaction(t *testing.T) {
	s := start(t, Config{})
	s.do(`CREATE TABLE t (id int)`)
	p := s.dial()
	p.want("welcome")
	p.send(`{"type": "query", "id": 1, "sql": "SET idle_in_transaction_session_timeout = 10; BEGIN; INSERT INTO t VALUES (1)"}`)
	p.want(`"tag":"INSERT 0 1"`, `"transaction":true`)
	p.want("fatal", "25P03")
	s.rows(`TABLE t`, `[]`)
}
