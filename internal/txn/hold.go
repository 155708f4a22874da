package txn

// Hold returns once every commit so far has been applied, and keeps later ones waiting until release is called. It must
// soon be.
func (m *Manager) Hold() (release func()) {
	held := make(chan struct{})
	m.lockOrder()
	last := m.last
	m.held = held
	m.order.Unlock()
	if last != nil {
		<-last.done
	}
	return func() {
		m.order.Lock()
		defer m.order.Unlock()
		m.held = nil
		close(held)
	}
}

// lockOrder takes the manager's order once nobody holds the log.
func (m *Manager) lockOrder() {
	for m.order.Lock(); m.held != nil; m.order.Lock() {
		held := m.held
		m.order.Unlock()
		<-held
	}
}
