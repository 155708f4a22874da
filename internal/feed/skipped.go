package feed

// Skipped is the events that a query has had to leave out. It is no part of the queue, and is never stored.
type Skipped struct {
	Count int
	Last  error // why the latest was
}

// Skip notes an event that the query could not deal with, and wakes the reader.
func (f *Feed) Skip(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.skipped == nil {
		f.skipped = new(Skipped)
	}
	f.skipped.Count++
	f.skipped.Last = cause
	f.signal()
}

// Skipped returns what has been left out since a reader last asked, or nil. A query's failure says more than that.
func (r *Reader) Skipped() (s *Skipped) {
	r.feed.mu.Lock()
	defer r.feed.mu.Unlock()
	if r.feed.reader == r {
		s, r.feed.skipped = r.feed.skipped, nil
	}
	if r.feed.failure != nil {
		return nil
	}
	return s
}
