package sink

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/ledger"
	"github.com/heddledb/heddle/internal/outbound"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/value"
)

// Webhook posts batches as JSON. Each request is logged before it is first sent, so that it is the same every time.
type Webhook struct {
	Pace
	URL      *url.URL
	Header   http.Header
	TLS      *tls.Config // may be nil
	MaxBytes int         // of a body, unless it has only one change
	Censor   func(string) string
}

// request is stored as JSON. Its receipt's ID is its idempotency key.
type request struct {
	Receipt receipt `json:"receipt"`
	Body    string  `json:"body"`
}

const requestNote = "request" // that has not been answered yet

const (
	// The back-off starts soon enough to ride out a blip, and ends slow enough not to burden a service that is ill.
	firstPause, longestPause = 100 * time.Millisecond, 30 * time.Second
	// longestRetryAfter keeps a mistaken header from stopping a sink for good.
	longestRetryAfter = time.Hour
	// excerptBytes is how much of an answer an error quotes.
	excerptBytes = 256
	// maxAnswerBytes is how much of one is read, so that the connection can be used again.
	maxAnswerBytes = 64 << 10
)

// passingStatuses are the 4xx that are no fault of the batch. They are about the moment, or the sink's URL or credentials,
// and to give up on them would empty the whole queue into the dead letters. 409 is for a key whose first request is under way.
var passingStatuses = []int{
	http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusProxyAuthRequired,
	http.StatusRequestTimeout, http.StatusConflict, http.StatusMisdirectedRequest, http.StatusLocked, http.StatusTooEarly,
	http.StatusTooManyRequests,
}

// poster is a Webhook with its connections.
type poster struct {
	Webhook
	*queue
	client *outbound.Client
}

// Run is the sink's duty.
func (h Webhook) Run(ctx context.Context, post *session.Post) error {
	q, err := newQueue(post, h.Pace)
	if err != nil {
		return err
	}
	defer q.close()
	p := &poster{h, q, outbound.NewClient(outbound.Config{TLS: h.TLS, Timeout: h.Timeout, Idle: 1, IdleTimeout: longestPause})}
	defer p.client.Close()
	var unanswered request
	if err := decodeNote(post, requestNote, &unanswered); err != nil {
		return err
	} else if unanswered.Body != "" {
		if err := p.deliver(ctx, unanswered, 0); err != nil {
			return err
		}
	}
	for err = q.open(ctx, false); err == nil; {
		if err = q.fill(ctx); err == nil {
			err = p.next(ctx)
		}
	}
	return err
}

// next makes a request from the front of what is held, and sees it through.
func (p *poster) next(ctx context.Context) error {
	const tail = `],"more":false}`
	body, count := append(value.AppendJSONString([]byte(`{"sink":`), p.Relation.Name), `,"changes":[`...), 0
	batch := p.front(func(c change) bool {
		longer := body
		if count > 0 {
			longer = append(longer, ',')
		}
		if longer = p.appendChange(longer, c); count > 0 && (count == p.Rows || len(longer)+len(tail) > p.MaxBytes) {
			return false
		}
		body, count = longer, count+1
		return true
	})
	r := request{Receipt: p.receiptFor(batch)}
	if count == 0 {
		return p.settle(ctx, r.Receipt, len(batch))
	}
	r.Body = fmt.Sprintf(`%s],"more":%t}`, body, r.Receipt.Within != "")
	if err := p.setNote(ctx, requestNote, encode(r)); err != nil {
		return err
	}
	return p.deliver(ctx, r, len(batch))
}

// deliver sends a request until it is taken, or refused with somewhere else to go. It stands for so many held changes.
func (p *poster) deliver(ctx context.Context, r request, changes int) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		a, err := p.post(ctx, r)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
			return p.settle(ctx, r.Receipt, changes)
		case a.status/100 == 4 && !slices.Contains(passingStatuses, a.status):
			refusal := ledger.Letter{Code: strconv.Itoa(a.status), Error: p.Censor(err.Error())}
			if r.Receipt.Letters, err = p.letters(r, refusal); err != nil {
				return err
			} else if p.Relation.Connector.DeadLetters != 0 {
				return p.settle(ctx, r.Receipt, changes)
			}
			err, r.Receipt.Letters = r.Receipt.Letters[0].Stuck(), nil
		}
		p.Fail(errors.New(p.Censor(err.Error())))
		if err := bell.Sleep(ctx, max(pause/2+rand.N(pause/2), a.retryAfter)); err != nil {
			return err
		}
	}
}

// letters returns one like the model for each change in a request.
func (p *poster) letters(r request, model ledger.Letter) (letters []ledger.Letter, err error) {
	var body struct{ Changes []json.RawMessage }
	if err := decode(r.Body, &body); err != nil {
		return nil, err
	}
	for _, message := range body.Changes {
		var c struct{ Position string }
		if err := json.Unmarshal(message, &c); err != nil {
			return nil, err
		}
		model.Origin, model.Message = c.Position, message
		letters = append(letters, model)
	}
	return letters, nil
}

type answer struct {
	status     int // 0 if there was none
	retryAfter time.Duration
}

// post has an error unless the answer is a success.
func (p *poster) post(ctx context.Context, r request) (answer, error) {
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL.String(), strings.NewReader(r.Body))
	if err != nil {
		return answer{}, err
	}
	out.Header = p.Header.Clone()
	out.Header.Set("Idempotency-Key", `"`+r.Receipt.ID+`"`)
	response, err := p.client.Do(out)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // the status says all that matters
	a := answer{response.StatusCode, retryAfter(response.Header.Get("Retry-After"), time.Now())}
	switch a.status / 100 {
	case 2:
		return a, nil
	case 3:
		text = []byte("redirects are not followed, so give the final URL")
	}
	excerpt := strings.Join(strings.Fields(p.Censor(string(text))), " ")
	message := fmt.Sprintf("%s answered %d %s: %s", p.URL.Host, a.status, http.StatusText(a.status), excerpt[:min(len(excerpt), excerptBytes)])
	return a, errors.New(strings.ToValidUTF8(strings.TrimSuffix(message, ": "), ""))
}

// retryAfter reads that header, which has seconds or a date. Anything else is no wait.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longestRetryAfter)
	} else if at, err := http.ParseTime(header); err == nil {
		return min(at.Sub(now), longestRetryAfter)
	}
	return 0
}
