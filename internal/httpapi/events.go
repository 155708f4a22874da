package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// quietTime is the longest that an event stream says nothing. Proxies hang up after a minute.
const quietTime = 15 * time.Second

func subjectOf(r *http.Request) (u subject, _ error) {
	query, err := queryOf(r, "sql", "params", "interval", "snapshot", "after")
	if err != nil {
		return u, err
	}
	u.SQL, u.Interval, u.After = query.Get("sql"), query.Get("interval"), cmp.Or(r.Header.Get("Last-Event-ID"), query.Get("after"))
	if u.SQL == "" {
		return u, sqlerr.New(sqlerr.ProtocolViolation, "the request has no sql").WithHint("Add ?sql= and a query or a name.")
	}
	if query.Has("params") && json.Unmarshal([]byte(query.Get("params")), &u.Params) != nil {
		return u, sqlerr.New(sqlerr.InvalidParameterValue, "params must be a JSON array")
	}
	if query.Has("snapshot") {
		snapshot, err := strconv.ParseBool(query.Get("snapshot"))
		if u.Snapshot = &snapshot; err != nil {
			return u, sqlerr.New(sqlerr.InvalidParameterValue, "snapshot must be true or false")
		}
	}
	return u, nil
}

// events sends a subscription as server-sent events, one for each commit.
func (s *server) events(w http.ResponseWriter, r *http.Request, own *session.Session) error {
	u, err := subjectOf(r)
	if err != nil {
		return err
	}
	f, err := follow(r.Context(), own, u)
	if err != nil {
		return err
	}
	stream := eventStream{follower: f, w: w}
	if err := f.read(&stream.part); err != nil { // a status keeps a browser from trying again for ever
		f.Close(u.After != "")
		return err
	}
	defer f.Close(true)
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	stream.out = append(f.appendDescription([]byte("event: columns\ndata: {"), f.Key()), "}\n\n"...)
	if err := stream.run(r.Context()); !stream.inCommit { // else the client drops the unfinished event, and asks again
		stream.add("error", reportOf(err))
	}
	_ = stream.flush() // it is the end anyway
	return nil
}

type eventStream struct {
	*follower
	w   http.ResponseWriter
	out []byte

	part     part
	inCommit bool // its event has been begun
	changes  int  // in that so far
}

// run starts with a part in hand, and returns why it has ended.
func (s *eventStream) run(ctx context.Context) error {
	quiet := time.NewTicker(quietTime)
	defer quiet.Stop()
	for {
		var err error
		if s.part.empty() {
			err = s.rest(ctx, quiet.C)
		} else if s.addPart(); len(s.out) >= partBytes {
			err = cmp.Or(s.flush(), context.Cause(ctx))
		}
		if err == nil {
			err = s.read(&s.part)
		}
		if err != nil {
			return err
		}
	}
}

// rest sends what there is, and waits for more.
func (s *eventStream) rest(ctx context.Context, quiet <-chan time.Time) error {
	if err := s.flush(); err != nil {
		return err
	}
	ready, err := s.Wait(ctx, quiet)
	if !ready && err == nil && !s.inCommit {
		s.out = append(s.out, ":\n"...)
	}
	return err
}

func (s *eventStream) addPart() {
	p := &s.part
	if !s.inCommit {
		s.inCommit, s.changes = true, 0
		if s.out = append(s.out, "data: {"...); p.reset {
			s.out = append(s.out, `"reset":true,`...)
		}
		s.out = append(s.out, `"changes":[`...)
	}
	if p.count > 0 {
		s.out = append(appendComma(s.out, s.changes), p.changes...)
		s.changes += p.count
	}
	if p.position != "" {
		s.out = append(append(append(s.out, "]}\nid: "...), p.position...), "\n\n"...)
		s.inCommit = false
	}
}

func (s *eventStream) add(event string, r report) {
	s.out = append(appendJSON(append(s.out, "event: "+event+"\ndata: "...), r), "\n\n"...)
}

func (s *eventStream) flush() error {
	if !s.inCommit {
		if warning := s.Warning(); warning != nil {
			s.add("notice", noticeOf(warning))
		}
	}
	out := s.out
	if s.out = s.out[:0]; len(out) == 0 {
		return nil
	}
	if err := write(s.w, out); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}
