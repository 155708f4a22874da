package backtest

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/terminal"
	"github.com/heddledb/heddle/internal/value"
)

// replay is one run through the inputs.
type replay struct {
	db      *database
	rules   *rules
	inputs  []*input
	end     ending
	display *display
	began   time.Time
	frames  <-chan time.Time

	first  int64 // the time that it began with, in microseconds since 1970
	events int64
	cut    bool // there are events after the end
}

func (r *replay) run(ctx context.Context, file string, script []byte) error {
	ticker := time.NewTicker(terminal.FrameInterval)
	defer ticker.Stop()
	r.frames = ticker.C

	// A timer counts from when its rule starts, so the clock is set first.
	in, err := r.earliest(ctx)
	if err != nil {
		return err
	} else if in != nil {
		r.first = in.batch[0].time
	}
	if r.end.excludes(r.first) || in == nil && r.end.at != nil {
		r.first = *r.end.at
	}
	if err := r.advance(ctx, r.first); err != nil {
		return err
	}
	if err := r.rules.runScript(ctx, file, script); err != nil {
		return err
	}
	for _, in := range r.inputs {
		if !in.isStream() {
			if err := r.load(ctx, in); err != nil {
				return err
			}
		}
	}
	if err := r.play(ctx); err != nil {
		return err
	}
	return r.finish(ctx)
}

// load fills a table in one transaction, so that no rule sees a part of it.
func (r *replay) load(ctx context.Context, in *input) error {
	for {
		if more, err := r.fill(ctx, in); err != nil {
			return err
		} else if !more {
			return r.commit(ctx)
		}
		if err := r.insert(ctx, in); err != nil {
			return err
		}
	}
}

// play merges the streams' files. Each event is a commit, so a rule over a relation sees every state of it.
func (r *replay) play(ctx context.Context) error {
	for {
		in, err := r.earliest(ctx)
		if in == nil {
			return err
		}
		e := in.batch[0]
		if r.cut = r.end.excludes(e.time); r.cut {
			return nil
		}
		if err := r.advance(ctx, e.time); err != nil {
			return err
		}
		if err := r.insert(ctx, in); err != nil {
			return err
		}
		if err := r.commit(ctx); err != nil {
			return err
		}
		r.events++
	}
}

// earliest returns the stream's input whose next event comes first, or nil after the last. Of equals it takes the
// one that was named first.
func (r *replay) earliest(ctx context.Context) (first *input, _ error) {
	for _, in := range r.inputs {
		if !in.isStream() {
			continue
		}
		if more, err := r.fill(ctx, in); err != nil {
			return nil, err
		} else if more && (first == nil || in.batch[0].time < first.batch[0].time) {
			first = in
		}
	}
	return first, nil
}

// fill waits until an input has an event in hand, and reports whether there is one.
func (r *replay) fill(ctx context.Context, in *input) (bool, error) {
	for len(in.batch) == 0 && !in.ended {
		select {
		case batch, open := <-in.batches:
			if in.batch, in.ended = batch, !open; in.ended && !errors.Is(in.err, io.EOF) {
				return false, in.err
			}
		case <-r.frames:
			if err := r.display.show(r.progress()); err != nil {
				return false, err
			}
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	return len(in.batch) > 0, nil
}

func (r *replay) insert(ctx context.Context, in *input) error {
	e := in.batch[0]
	in.batch = in.batch[1:]
	if err := in.insert(ctx, r.db, e); err != nil {
		return in.failure(e.line, "", err)
	}
	in.rows++
	return nil
}

// advance moves the clock, unless it is further already. It stops at each deadline on the way, so that what a timer
// gives is printed with the timer's time.
func (r *replay) advance(ctx context.Context, to int64) error {
	for r.db.clock < to {
		r.db.clock = max(r.db.clock+1, min(r.db.store.Deadline(), to))
		if err := r.db.session.SetClock(ctx, time.UnixMicro(r.db.clock)); err != nil {
			return err
		}
		if err := r.commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

// finish runs the clock to the end.
func (r *replay) finish(ctx context.Context) error {
	end, err := r.end.time(r.db.clock, r.db.session.Zone())
	if err != nil {
		return err
	}
	if err := r.advance(ctx, end); err != nil || r.cut {
		return err
	}
	return r.release(ctx, end)
}

// release brings the rules that are on event time to the end too. They lag by their streams' lateness, waiting for
// events that the end of a file shows will not come, so those streams are made quiet at once.
func (r *replay) release(ctx context.Context, end int64) error {
	if !slices.ContainsFunc(r.inputs, (*input).keepsOwnTime) {
		return nil
	}
	for _, s := range r.db.session.Catalog().Relations() {
		if s.Timing.Slot != 0 {
			if err := r.db.query(ctx, "ALTER STREAM "+s.Quoted()+" SET (idle = '1 microsecond')", nil); err != nil {
				return err
			}
		}
	}
	if err := r.advance(ctx, r.db.clock+1); err != nil {
		return err
	}
	slowest := end
	err := r.db.query(ctx, "SELECT time FROM heddle.rules WHERE time IS NOT NULL", func(row []value.Value) {
		slowest = min(slowest, row[0].Instant().UnixMicro())
	})
	if err != nil {
		return err
	}
	return r.advance(ctx, r.db.clock+end-slowest)
}

// commit ends the open transaction, and prints what comes of it.
func (r *replay) commit(ctx context.Context) error {
	if err := r.db.session.Sync(); err != nil {
		return err
	}
	if err := r.rules.collect(ctx); err != nil {
		return err
	}
	select {
	case <-r.frames:
		return r.display.show(r.progress())
	default:
		return ctx.Err()
	}
}

func (r *replay) progress() progress {
	p := progress{events: r.events, clock: "reading"}
	if clock := r.db.clock; clock > 0 {
		p.clock = formatTime(clock-clock%value.MicrosPerSecond, r.db.session.Zone())
	}
	for _, in := range r.inputs {
		if in.size < 0 {
			p.bytes = 0
			break
		}
		p.bytes, p.bytesDone = p.bytes+in.size, p.bytesDone+in.bytesDone()
	}
	for _, f := range r.rules.followed {
		p.matches += f.matches
	}
	return p
}

// bytesDone estimates how much of the file has been replayed, which is less than has been read.
func (in *input) bytesDone() int64 {
	return int64(float64(in.bytesRead.Load()) * float64(in.rows) / float64(max(in.rowsRead.Load(), 1)))
}
