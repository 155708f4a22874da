// Package backtest owns "heddle run": it runs a script of rules on a database in memory, replays files of events
// through them on the manual clock, and prints what they match. The rules cannot tell that they are not live.
package backtest

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/heddledb/heddle/internal/ingest"
)

// Config says what to replay through which rules.
type Config struct {
	Script   string
	Inputs   []Setting // the files of streams and tables
	Times    []Setting // the columns that say when a stream's events happened
	Elements []Setting // the XML elements that are records
	Reading  ingest.Options
	Until    string   // a time, or a period after the last event; empty to end with that event
	Only     []string // the rules to print; none for all

	Stdin   io.Reader // the file "-"
	Matches io.Writer
	Status  io.Writer // takes notices, progress and the summary
}

// Setting is something that is said of one stream or table.
type Setting struct{ Name, Value string }

// Run replays the inputs. If ctx ends first, it sums up what it has done and returns the context's error.
func Run(ctx context.Context, config Config) error {
	began := time.Now()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	text, err := os.ReadFile(config.Script)
	if err != nil {
		return err
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return err
	}
	inputs, end, err := rehearse(ctx, config, text)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	for _, in := range inputs {
		go in.read(ctx, config.Stdin)
	}

	db, err := openDatabase(config.Status)
	if err != nil {
		return err
	}
	defer db.close()
	r := &replay{db: db, inputs: inputs, end: end, began: began, display: newDisplay(config.Matches, config.Status)}
	r.rules = &rules{db: db, only: config.Only, print: r.display.print}
	err = r.run(ctx, config.Script, text)
	// The matches so far are right, even if an error says why there are no more.
	if err = cmp.Or(err, r.display.flush()); err != nil && ctx.Err() == nil {
		return err
	}
	return cmp.Or(r.sumUp(context.WithoutCancel(ctx), config.Status, ctx.Err() != nil), ctx.Err())
}

// rehearse runs the script on a database that it then throws away. The real one must start at the time of the first
// event, which cannot be read until the script has said what the columns are.
func rehearse(ctx context.Context, config Config, text []byte) ([]*input, ending, error) {
	db, err := openDatabase(io.Discard)
	if err != nil {
		return nil, ending{}, err
	}
	defer db.close()
	r := &rules{db: db, only: config.Only, print: func(match) {}}
	if err := r.runScript(ctx, config.Script, text); err != nil {
		return nil, ending{}, err
	}
	end, err := parseEnding(config.Until, db.session.Zone())
	if err != nil {
		return nil, ending{}, err
	}
	inputs, err := planInputs(db, config)
	return inputs, end, err
}
