package catalog

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/heddledb/heddle/internal/value"
)

// MaxPartitions bounds the Raft groups, engines and goroutines of one node.
const MaxPartitions = 64

// Partitioning spreads a table's rows, or a stream's events, over the partitions by a hash of some columns.
// All relations share the hash, so rows whose keys are equal are in the same partition.
type Partitioning struct {
	Slots []int `json:"slots"`
}

// Partitioned reports whether the relation's rows are in the partitions, and not in partition 0.
func (r *Relation) Partitioned() bool { return r.Partitioning != nil }

// Partitions is how many there are, numbered from 1. It is 0 until the first partitioned relation is made.
func (c *Catalog) Partitions() int { return c.partitions }

// Version counts the changes that have led to c. Every partition's catalog goes through the same versions.
func (c *Catalog) Version() uint64 { return c.version }

// PartitionOf returns the one of so many partitions that has the rows with a key.
func PartitionOf(partitions int, key ...value.Value) int {
	bytes := make([]byte, 0, usualKeyBytes)
	for _, v := range key {
		bytes = value.AppendKey(bytes, v)
	}
	return partitionOfKey(partitions, bytes)
}

// usualKeyBytes is what a key may take without an allocation.
const usualKeyBytes = 64

// partitionOfKey decides where stored rows are, so it can never change.
func partitionOfKey(partitions int, key []byte) int {
	return 1 + int(xxhash.Sum64(key)%uint64(partitions))
}

// Of returns the partition that a row belongs in.
func (p *Partitioning) Of(partitions int, row value.Row) int {
	bytes := make([]byte, 0, usualKeyBytes)
	for _, slot := range p.Slots {
		bytes = value.AppendKey(bytes, row.Get(slot))
	}
	return partitionOfKey(partitions, bytes)
}

// Locate returns the partition of all rows whose key in an index begins with some bytes, and how many of those say so.
// It returns 0 if they do not. Whole is whether they are all of a key.
func (r *Relation) Locate(partitions, index int, key string, whole bool) (partition, used int) {
	parts, slots := r.Indexes[index].Parts, r.Partitioning.Slots
	found, missing := make([]string, len(slots)), len(slots)
	for i := 0; missing > 0; i++ {
		if i == len(parts) || parts[i].Expr != nil {
			return 0, 0
		}
		size := len(key) - used
		if !whole || i < len(parts)-1 {
			size = value.KeyBytes(key[used:], r.Columns[parts[i].Slot].Type)
		}
		if size == 0 {
			return 0, 0
		}
		if at := slices.Index(slots, parts[i].Slot); at >= 0 && found[at] == "" {
			found[at], missing = key[used:used+size], missing-1
		}
		used += size
	}
	bytes := make([]byte, 0, usualKeyBytes)
	for _, part := range found {
		bytes = append(bytes, part...)
	}
	return partitionOfKey(partitions, bytes), used
}

// OnlyMerged reports whether r is Merged and cannot be worked out again from its query, so that others read it from its merge.
func (r *Relation) OnlyMerged() bool { return r.Merged && (r.Remembers || r.Derived()) }

// Spans reports whether a named query depends on what is in the partitions. A transaction can write there from anywhere.
func (c *Catalog) Spans(r *Relation) bool {
	if c.partitions == 0 {
		return false
	}
	reads := slices.DeleteFunc(slices.Clone(r.Query.Uses), func(use Use) bool { return use.ID == r.Target && r.Received() })
	return slices.ContainsFunc(c.Under(&Definition{Uses: reads}), func(r *Relation) bool { return r.Partitioned() || r.Merged })
}
