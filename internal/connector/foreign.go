package connector

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/foreign"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// lookupTimeout is shorter than that of other connectors, since statements and events wait for it.
	lookupTimeout = 5 * time.Second
	// maxConcurrency and maxBatchKeys bound what one table may ask of its source at once.
	maxConcurrency, maxBatchKeys = 64, 10_000
	// answerBytes is more than a row of reference data takes. The most is small, since each row goes through the log.
	answerBytes, maxAnswerBytes = 1 << 20, 64 << 20
)

// foreignTable reads the options that all kinds have.
func (o *options) foreignTable(concurrency int) foreign.Table {
	return foreign.Table{Workers: o.count("concurrency", concurrency, maxConcurrency), Timeout: o.timeoutOr(lookupTimeout), Censor: o.censor}
}

func postgresTable(o *options) session.Duty {
	t, config := o.foreignTable(4), o.postgresConfig()
	source := foreign.NewPostgres(config, o.postgresName(o.text("table", sql.QuoteIdentifier(o.relation.Name))), o.relation, t.Workers)
	t.Find, t.Close, t.Batch = source.Find, source.Close, o.count("batch_keys", 500, maxBatchKeys)
	return t.Run
}

func httpTable(o *options) session.Duty {
	t, header, maxBytes := o.foreignTable(8), o.headers("Accept"), o.Bytes("max_bytes", answerBytes)
	if maxBytes < 1 || maxBytes > maxAnswerBytes {
		o.refuse("max_bytes", "it must be from 1 byte to %d MB", maxAnswerBytes>>20)
	}
	o.required("url")
	source, err := foreign.NewHTTP(o.secret("url"), header, o.tlsConfig(), maxBytes, o.relation, t.Workers)
	if err != nil {
		o.refuse("url", "%v", err)
	}
	t.Find, t.Close, t.Batch = source.Find, source.Close, 1
	return t.Run
}

// goTable takes a node that lacks the function for a source that is down, so that it serves what is cached.
func goTable(o *options) session.Duty {
	t, name := o.foreignTable(4), o.text("lookup", o.relation.Name)
	find, err := o.lookup(name)
	if err != nil {
		if o.checking {
			o.fail(err)
		}
		find = func(context.Context, []value.Row) ([]foreign.Found, error) { return nil, err }
	}
	t.Find, t.Batch = foreign.Guarded(find, t.Workers), o.count("batch_keys", 500, maxBatchKeys)
	return t.Run
}

func (o *options) lookup(name string) (foreign.Finder, error) {
	native := o.Lookups[name]
	if native == nil {
		return nil, sqlerr.New(sqlerr.UndefinedFunction, "this program has no lookup called %q", name).
			WithHint("An embedding program lists them in Config.Lookups.").Suggest(name, slices.Sorted(maps.Keys(o.Lookups)))
	}
	find, err := native(foreign.Columns(o.relation))
	if err != nil {
		unfit := *sqlerr.From(err)
		unfit.Message = fmt.Sprintf("lookup %q does not fit the table: %s", name, unfit.Message)
		return nil, &unfit
	}
	return find, nil
}
