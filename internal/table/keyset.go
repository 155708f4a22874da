package table

// KeySet is keys, held as compactly as a table's. The zero KeySet is empty.
type KeySet struct{ tree tree[struct{}] }

// Add puts a key in the set.
func (s *KeySet) Add(key string) { s.tree.set(key, struct{}{}) }

// Has reports whether a key is in the set.
func (s *KeySet) Has(key string) bool {
	_, found := s.tree.get(key)
	return found
}
