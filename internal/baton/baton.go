// Package baton owns the lock that may be held across a wait for the disk or the network.
package baton

import "sync"

// Mutex is a lock whose waiters wait on a channel. Simulated time, as in testing/synctest, stands still while anything
// waits for a sync.Mutex, so the holder's own wait would never end. The zero value is unlocked.
type Mutex struct {
	once sync.Once
	held chan struct{}
}

// Lock waits for its turn.
func (m *Mutex) Lock() {
	m.once.Do(func() { m.held = make(chan struct{}, 1) })
	m.held <- struct{}{}
}

// Unlock passes the lock to whoever has waited longest.
func (m *Mutex) Unlock() { <-m.held }
