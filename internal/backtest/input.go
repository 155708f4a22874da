package backtest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/ingest"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// input is a file, and the stream or table that its rows go to. A goroutine of its own reads it.
type input struct {
	path    string
	target  *catalog.Relation
	options ingest.Options
	columns []ingest.Column // the target's, and then the time if only the file has it
	stored  int             // how many of them are the target's
	time    int             // the column that says when an event happened
	size    int64           // in bytes; negative if it is not known

	// The reader's side. It sets err before it closes batches.
	batches   chan []event
	err       error
	bytesRead atomic.Int64
	rowsRead  atomic.Int64
	reordered atomic.Int64
	skipped   atomic.Pointer[[]string] // the file's columns that the target lacks

	// The replay's side.
	batch   []event
	ended   bool
	rows    int64
	inserts map[string]*session.Prepared // by event.omitted
	args    []value.Value
}

const standardInput = "-"

var formats = map[string]ingest.Format{
	".csv": ingest.CSV, ".tsv": ingest.CSV, ".json": ingest.JSON, ".jsonl": ingest.JSON, ".ndjson": ingest.JSON,
	".xml": ingest.XML,
}

// planInputs checks the inputs against the script's definitions.
func planInputs(db *database, config Config) (inputs []*input, _ error) {
	for _, setting := range config.Inputs {
		if setting.Value == standardInput && slices.ContainsFunc(inputs, (*input).isStandard) {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "--input: only one input can be standard input")
		}
		in, err := newInput(db, setting, config.Reading)
		if err != nil {
			return nil, fmt.Errorf("--input %s: %w", setting.Name, err)
		}
		inputs = append(inputs, in)
	}
	elements, err := assign(db, "--element", config.Elements, inputs)
	if err != nil {
		return nil, err
	}
	times, err := assign(db, "--time", config.Times, inputs)
	if err != nil {
		return nil, err
	}
	for _, in := range inputs {
		in.options.Element = elements[in.target.ID]
		if err := in.chooseTime(times[in.target.ID]); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// assign returns the value that a flag gives each target.
func assign(db *database, flag string, settings []Setting, inputs []*input) (map[catalog.ID]string, error) {
	values := map[catalog.ID]string{}
	for _, setting := range settings {
		target, err := db.find(setting.Name)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", flag, setting.Name, err)
		}
		if !slices.ContainsFunc(inputs, func(in *input) bool { return in.target.ID == target.ID }) {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%s %s: it has no --input", flag, setting.Name)
		}
		values[target.ID] = setting.Value
	}
	return values, nil
}

func newInput(db *database, setting Setting, options ingest.Options) (*input, error) {
	target, err := db.find(setting.Name)
	if err != nil {
		return nil, err
	}
	if target.Derived() || target.Kind != catalog.Stream && target.Kind != catalog.Table {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q takes no input", target.Name).
			WithHint("Name a table, or a stream that is not made by a query.")
	}
	in := &input{
		path: setting.Value, target: target, options: options, size: -1, batches: make(chan []event, 1),
		inserts: map[string]*session.Prepared{},
	}
	in.options.Zone, in.options.Format = db.session.Zone(), formats[strings.ToLower(filepath.Ext(in.path))]
	in.options.AllowExtra = true // an export has more than rules need; the summary names it
	for _, c := range target.Columns {
		if c.Name != "" {
			computed := c.Default != nil || c.Sequence != 0 || c.Generated != nil
			in.columns = append(in.columns, ingest.Column{Name: c.Name, Type: c.Type, Optional: computed})
		}
	}
	if in.stored = len(in.columns); !in.isStandard() {
		info, err := os.Stat(in.path)
		if err != nil {
			return nil, err
		} else if info.Mode().IsRegular() {
			in.size = info.Size()
		}
	}
	return in, nil
}

func (in *input) isStandard() bool { return in.path == standardInput }
func (in *input) isStream() bool   { return in.target.Kind == catalog.Stream }

// maxInserts bounds the statements of a file whose records leave out ever new sets of columns.
const maxInserts = 256

// insert adds a row to the open transaction.
func (in *input) insert(ctx context.Context, db *database, e event) (err error) {
	p := in.inserts[e.omitted]
	if p == nil {
		if p, err = in.prepareInsert(db, e.omitted); err != nil {
			return err
		}
		if len(in.inserts) == maxInserts {
			clear(in.inserts)
		}
		in.inserts[e.omitted] = p
	}
	in.args = e.values.AppendValues(in.args[:0])
	return db.execute(ctx, p, in.args...)
}

func (in *input) prepareInsert(db *database, omitted string) (*session.Prepared, error) {
	var names, values []string
	var types []value.Type
	for i, column := range in.columns[:in.stored] {
		names = append(names, sql.QuoteIdentifier(column.Name))
		if strings.ContainsRune(omitted, rune(i)) {
			values = append(values, "DEFAULT")
		} else {
			types = append(types, column.Type.Plain())
			values = append(values, fmt.Sprintf("$%d", len(types)))
		}
	}
	if len(names) == 0 {
		return db.prepare("INSERT INTO " + in.target.Quoted() + " DEFAULT VALUES")
	}
	return db.prepare(fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s)",
		in.target.Quoted(), strings.Join(names, ", "), strings.Join(values, ", ")), types...)
}
