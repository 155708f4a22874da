package httpapi

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/bell"
)

// heartbeatPeriod is how often a WebSocket says that its server is there, and whether that is fit to serve.
const heartbeatPeriod = 2 * time.Second

// wake has the pump look at a subscription, if that has started. It is called under the engine's lock.
func (k *socket) wake(t *task) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if t.follower == nil || t.queued {
		return
	}
	t.queued, k.ready = true, append(k.ready, t)
	bell.Ring(k.signal)
}

func (k *socket) takeReady() (ready []*task) {
	k.mu.Lock()
	defer k.mu.Unlock()
	ready, k.ready = k.ready, nil
	for _, t := range ready {
		t.queued = false
	}
	return ready
}

// batch is the messages for one write. An idle connection holds none.
type batch struct {
	text []byte // each message follows a comma
	part part
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// pump gives each subscription that has something a turn, and sends what they give together.
func (k *socket) pump() error {
	heartbeat := time.NewTicker(heartbeatPeriod)
	defer heartbeat.Stop()
	for {
		select {
		case <-k.signal:
			b := batches.Get().(*batch)
			for _, t := range k.takeReady() {
				if k.turn(b, t); len(b.text) >= partBytes {
					k.flush(b)
				}
			}
			k.flush(b)
			batches.Put(b)
		case <-heartbeat.C:
			k.send([]byte(`[{"type":"heartbeat","ready":` + strconv.FormatBool(k.server.ready()) + `}]`))
		case <-k.life.Done():
			return nil
		}
	}
}

func (k *socket) flush(b *batch) {
	if len(b.text) > 0 {
		b.text[0] = '['
		k.send(append(b.text, ']'))
		b.text = b.text[:0]
	}
}

func (k *socket) turn(b *batch, t *task) {
	err := context.Cause(t.ctx)
	if t.ended || k.life.Err() != nil {
		return
	}
	if err == nil {
		err = b.take(t)
	}
	switch {
	case err != nil:
		t.ended = true
		t.Close(false)
		k.forget(t)
		b.text = append(appendFailure(append(b.text, ','), t, err), '}')
	case t.hasCredit():
		t.Notify(func() { k.wake(t) })
	}
}

func (t *task) hasCredit() bool { return t.Credit == 0 || t.credit.Load() > 0 }

// take adds what a subscription has, until the batch is full.
func (b *batch) take(t *task) error {
	if !t.announced {
		t.announced, t.key = true, t.Key()
		b.text = t.appendDescription(appendHead(append(b.text, ','), "subscribed", t), t.key)
		b.text = append(strconv.AppendBool(append(b.text, `,"compact":`...), t.compact), '}')
	}
	if warning := t.Warning(); warning != nil {
		b.text = append(appendJSON(append(appendHead(append(b.text, ','), "notice", t), `"notice":`...), noticeOf(warning)), '}')
	}
	for len(b.text) < partBytes && t.hasCredit() {
		if err := t.read(&b.part); err != nil || b.part.empty() {
			return err
		}
		t.credit.Add(-int64(b.part.count + 1))
		b.addPart(t)
	}
	return nil
}

func (b *batch) addPart(t *task) {
	out, p := appendHead(append(b.text, ','), "changes", t), &b.part
	if key := t.Key(); !slices.Equal(key, t.key) || (key == nil) != (t.key == nil) {
		t.key, out = key, append(appendJSON(append(out, `"key":`...), key), ',')
	}
	if p.reset {
		out = append(out, `"reset":true,`...)
	}
	if p.position != "" {
		out = append(append(append(out, `"position":"`...), p.position...), `",`...)
	}
	b.text = append(append(append(out, `"changes":[`...), p.changes...), "]}"...)
}
