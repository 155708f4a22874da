package connector

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sink"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// defaultInterval lets a stream of commits share a batch, and is too short for people to notice.
	defaultInterval = 100 * time.Millisecond
	// maxBatchRows bounds the memory of a batch.
	maxBatchRows = 100_000
)

func (o *options) pace(rows int) sink.Pace {
	return sink.Pace{Rows: o.count("batch_rows", rows, maxBatchRows), Interval: o.Duration("interval", defaultInterval), Timeout: o.timeout()}
}

// batchBytes returns a size from 1 KB to most.
func (o *options) batchBytes(otherwise, most int64) int {
	bytes := o.Bytes("batch_bytes", otherwise)
	if bytes < 1<<10 || bytes > most {
		o.refuse("batch_bytes", "it must be from 1 KB to %d MB", most>>20)
	}
	return int(bytes)
}

// needKey refuses a sink whose deletes could not say which row they mean.
func (o *options) needKey() {
	if c := o.relation.Connector; !c.Events && c.Key == nil {
		o.fail(sqlerr.New(sqlerr.InvalidObjectDefinition, "a %s sink needs a key, and its query shows none", o.relation.Duty.Kind).
			WithHint("Select the primary key or all of GROUP BY, or name columns that are unique: WITH (key = 'a, b')."))
	}
}

func postgresSink(o *options) session.Duty {
	p := sink.Postgres{Config: o.postgresConfig(), Pace: o.pace(10_000), Deletes: o.Bool("deletes", true), Overwrite: o.Bool("overwrite", false)}
	p.Table = o.postgresName(o.required("table"))
	o.needKey()
	return p.Run
}

// kafkaBatchBytes is within the broker's default message.max.bytes, and maxKafkaBatchBytes its socket.request.max.bytes.
const kafkaBatchBytes, maxKafkaBatchBytes = 1_000_000, 64 << 20

func kafkaSink(o *options) session.Duty {
	k := sink.Kafka{
		Client: o.kafkaClient(), Topic: o.kafkaTopic(), Pace: o.pace(10_000), Transactions: o.Bool("transactions", true),
		MaxBytes: int32(o.batchBytes(kafkaBatchBytes, maxKafkaBatchBytes)),
	}
	o.needKey()
	return k.Run
}

// webhookBatchBytes is within the defaults of common proxies. The most is small, since each request goes through the log.
const webhookBatchBytes, maxWebhookBatchBytes = 512 << 10, 8 << 20

func webhookSink(o *options) session.Duty {
	return sink.Webhook{
		URL: o.webhookURL(), Header: o.headers("Content-Type"), TLS: o.tlsConfig(), Pace: o.pace(500),
		MaxBytes: o.batchBytes(webhookBatchBytes, maxWebhookBatchBytes), Censor: o.censor,
	}.Run
}

func (o *options) webhookURL() *url.URL {
	o.required("url")
	address, err := url.Parse(o.secret("url"))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		o.refuse("url", "it must be like https://host/path")
		return nil
	}
	password, _ := address.User.Password()
	o.hide(password, address.RawQuery, strings.Trim(address.Path, "/"))
	return address
}

var (
	headerName = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")
	ownHeaders = []string{"Idempotency-Key", "Host", "Content-Length", "Transfer-Encoding", "Connection"}
)

// headers reads a JSON object of them. Its errors quote none, since a value may have been put where a name belongs.
func (o *options) headers(saysJSON string) http.Header {
	var given map[string]string
	if json.Unmarshal([]byte(cmp.Or(o.secret("headers"), "{}")), &given) != nil {
		o.refuse("headers", `it must be a JSON object of strings, such as {"Authorization": "Bearer token"}`)
	}
	header := http.Header{saysJSON: {"application/json"}, "User-Agent": {"heddle"}}
	for name, text := range given {
		if !headerName.MatchString(name) || strings.ContainsFunc(text, unicode.IsControl) {
			o.refuse("headers", "a name or a value has a character that HTTP does not allow")
		} else if slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)) {
			o.refuse("headers", "Heddle sets %s itself", http.CanonicalHeaderKey(name))
		}
		header.Set(name, text)
		o.hide(text, text[strings.LastIndexByte(text, ' ')+1:]) // with and without a scheme such as Bearer
	}
	return header
}
