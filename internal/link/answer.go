package link

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
)

const (
	// heldBytes is how much of a table the far side holds at once, to send it in order of hash. It goes through the table
	// once for each such part, up to maxPasses times.
	heldBytes = 64 << 20
	maxPasses = 16
)

// answerSurvey is the far side's part in a comparison.
func (l *lane) answerSurvey(ctx context.Context, d *decoder) error {
	v := &survey{store: l.newStore(), cargo: l.cargo[d.below(len(l.cargo))], salt: d.mark()}
	defer v.Close()
	if d.err != nil || v.stream() {
		return violation("only rows can be compared")
	}
	all, err := v.take(ctx)
	if err != nil {
		return err
	}
	differing, count, err := v.narrow(ctx, all)
	if err != nil {
		return err
	}
	if d, err = l.expect(ctx, kindMarks); err != nil {
		return err
	} else if len(d.rest) != count*markBytes {
		return violation("it has not sent the marks that were asked for")
	}
	lacks := make([]byte, (count+7)/8)
	for i := range count {
		if mark := d.mark(); differing[mark] {
			delete(differing, mark)
		} else {
			lacks[i/8] |= 1 << (i % 8)
		}
	}
	if v.sends || v.plain {
		if err := v.sendRows(ctx, differing); err != nil {
			return err
		}
	}
	return l.wire.send(ctx, kindLacks, lacks)
}

// narrow returns the marks that are in the smallest buckets that differ, and how many the creator has there.
func (v *survey) narrow(ctx context.Context, all bucket) (differing map[uint64]bool, count int, err error) {
	differing = map[uint64]bool{}
	for buckets := []bucket{all}; buckets != nil; {
		d, err := v.expect(ctx, kindSums)
		if err != nil {
			return nil, 0, err
		}
		var parts []bucket
		verdicts := make([]byte, len(buckets))
		for i, b := range buckets {
			rows, sum := d.below(maxMessageBytes), uint64(0)
			if rows > 0 {
				sum = d.mark()
			}
			switch {
			case rows == len(b.entries) && sum == b.sum():
			case len(b.entries) == 0:
				verdicts[i] = bucketBare
			case rows > leafRows && b.divisible():
				verdicts[i], parts = bucketSplit, b.appendParts(parts)
			default:
				verdicts[i], count = bucketList, count+rows
				for _, e := range b.entries {
					differing[e.mark] = true
				}
			}
		}
		if buckets = parts; d.err != nil {
			return nil, 0, d.err
		} else if err := v.wire.send(ctx, kindVerdicts, verdicts); err != nil {
			return nil, 0, err
		}
	}
	return differing, count, nil
}

// sendRows sends those that have some marks, and returns once they have arrived. A row that has changed since is in the outbox.
// They go in order of hash, so that after a cut few buckets are left that have some and lack others.
func (v *survey) sendRows(ctx context.Context, marks map[uint64]bool) error {
	out := copier{lane: v.lane}
	passes := min(1+len(marks)*(v.bytes/max(len(v.entries), 1))/heldBytes, maxPasses)
	for pass := 0; pass < passes && len(marks) > 0; pass++ {
		var rows []found
		if err := v.scan(ctx, func(f found) error {
			if part, _ := bits.Mul64(f.hash, uint64(passes)); int(part) == pass && marks[f.mark] {
				rows = append(rows, f)
			}
			return nil
		}); err != nil {
			return err
		}
		slices.SortFunc(rows, func(a, b found) int { return cmp.Compare(a.hash, b.hash) })
		for _, f := range rows {
			c := v.told(nil, f.state)
			if !v.sends { // the creator's view may no longer have it
				c.op = opLeave
			}
			if err := out.add(ctx, c); err != nil {
				return err
			}
		}
	}
	return cmp.Or(out.flush(ctx), v.flight.drain(ctx))
}
