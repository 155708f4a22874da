package cache

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// The pause before a key is tried again starts short enough to ride out a blip. Its limit is how soon the end of an outage
	// is noticed. An answer that was of no use is unlikely to mend so soon.
	firstPause, longestPause, longestRefusedPause = 100 * time.Millisecond, 3 * time.Second, time.Minute
	// maxCommitKeys bounds a transaction that calls no source.
	maxCommitKeys = 5000
	// maxTroubleBytes bounds what an error adds to the roster for each key.
	maxTroubleBytes = 400
)

func (d *desk) work() {
	s := d.post.Session()
	defer s.Close()
	for d.life.Err() == nil {
		if keys := d.take(d.Batch); keys != nil {
			d.fetch(s, keys)
			continue
		}
		select {
		case <-d.queued:
		case <-d.life.Done():
		}
	}
}

// take returns at most so many of the keys that are queued, the urgent ones first.
func (d *desk) take(most int) (keys []*key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, queue := range []*[]*key{&d.urgent, &d.leisure} {
		for ; len(*queue) > 0 && len(keys) < most; *queue = (*queue)[1:] {
			if k := (*queue)[0]; k.state == queued {
				k.state, keys = fetching, append(keys, k)
			}
		}
		if len(*queue) > 0 {
			bell.Ring(d.queued)
		}
	}
	return keys
}

func (d *desk) fetch(s *session.Session, keys []*key) {
	values := make([]value.Row, len(keys))
	for i, k := range keys {
		values[i] = k.Key
	}
	delivery, outage := d.Fetch(d.life, values)
	if d.life.Err() != nil {
		return
	}
	hopeless := d.judge(keys, outage)
	d.record(s, keys, delivery, outage)
	// Each of the rest would otherwise take its turn to time out.
	for hopeless && d.life.Err() == nil {
		rest := d.take(maxCommitKeys)
		d.record(s, rest, Delivery{}, outage)
		hopeless = len(rest) == maxCommitKeys
	}
}

// judge notes how a fetch went, and reports whether the source is surely down. Keys that fail over and over while others do
// not say nothing about that.
func (d *desk) judge(keys []*key, outage error) bool {
	d.reports.Lock()
	defer d.reports.Unlock()
	d.Report(outage)
	d.mu.Lock()
	defer d.mu.Unlock()
	if outage == nil {
		d.failures = 0
		return false
	}
	if slices.ContainsFunc(keys, func(k *key) bool { return k.pause == 0 }) {
		d.failures++
	}
	d.failedAt, d.trouble = time.Now(), outage
	return d.failures >= d.Workers
}

// record commits what has become of some keys, and answers those who wait for them.
func (d *desk) record(s *session.Session, keys []*key, delivery Delivery, outage error) {
	err := s.Transact(d.life, func() error {
		rows, _, err := d.post.Cached(d.table)
		if err == nil && delivery.Store != nil {
			err = delivery.Store(s)
		}
		for i := 0; i < len(keys) && err == nil; i++ {
			entry := catalog.Entry{Key: keys[i].Key, Standing: catalog.Fresh, Since: d.post.Now()}
			if refusal := delivery.Refusals[i]; refusal != nil {
				entry.Standing, entry.Trouble = catalog.Refused, d.describe(keys[i], refusal)
			} else if outage != nil {
				entry = d.lapsed(keys[i], rows, outage)
			}
			err = s.Store(d.table.Cache.Roster, entry.Key, entry.Row())
		}
		return err
	})

	d.mu.Lock()
	defer d.mu.Unlock()
	rows, roster, failure := d.post.Cached(d.table)
	for i, k := range keys {
		if k.state = idle; failure == nil {
			k.read(roster)
		}
		k.answer(rows, roster, cmp.Or(err, failure))
		switch {
		case err != nil || outage != nil:
			k.backOff(longestPause)
		case delivery.Refusals[i] != nil:
			k.backOff(longestRefusedPause)
		default:
			k.pause, k.retryAt = 0, time.Time{}
		}
		if k.pause != 0 {
			d.lookBy(k.retryAt)
		}
	}
	if len(d.keys) > d.table.Cache.MaxKeys {
		d.lookBy(time.Now())
	}
}

func (k *key) backOff(longest time.Duration) {
	k.pause = min(max(2*k.pause, firstPause), longest)
	k.retryAt = time.Now().Add(k.pause)
}

// lapsed returns a key's entry once the source has failed to answer for it. Unless somebody has just asked, it keeps an
// earlier trouble, so that an outage writes each key once.
func (d *desk) lapsed(k *key, rows table.Reader, outage error) catalog.Entry {
	entry, now := k.Entry, d.post.Now()
	if entry.Standing == "" {
		entry.Since = now
	}
	switch {
	case entry.Standing == catalog.Stale, entry.Standing == catalog.Refused:
	case entry.Standing.Answered(), rows.Get(0, []byte(k.bytes)) != "":
		entry.Standing, entry.Trouble = catalog.Stale, d.describe(k, outage)
	case now.Sub(entry.Since) >= d.table.Cache.MaxWait:
		entry.Standing, entry.Trouble = catalog.Refused, d.describe(k, fmt.Errorf("it has waited for %s: %w", d.table.Cache.MaxWait, outage))
	case entry.Standing == "", k.rushed:
		entry.Standing, entry.Trouble = catalog.Unreachable, d.describe(k, outage)
	}
	return entry
}

func (d *desk) describe(k *key, cause error) string {
	parts := make([]string, k.Key.Len())
	for i, part := range d.table.Indexes[0].Parts {
		parts[i] = string(value.AppendText(nil, k.Key.Get(i), d.table.Columns[part.Slot].Type, time.UTC))
	}
	text := fmt.Sprintf("cannot look up (%.100s) in %s %q: %v", strings.Join(parts, ", "), d.table.Noun(), d.table.Name, cause)
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxTroubleBytes)], "\x00", ""), "")
}
