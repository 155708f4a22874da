package engine

// Partition 0's log also says where the other partitions are to be. The engine keeps that, and does not read it.

// Placement returns the last Step.Placement, or "".
func (e *Engine) Placement() string {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.placement
}

func (e *Engine) place(placement string) {
	if e.placement = placement; e.config.Placed != nil {
		e.config.Placed()
	}
}
