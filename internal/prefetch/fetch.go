//go:build amd64 || arm64

package prefetch

// fetch stops at a place that is 0.
//
//go:noescape
func fetch(places []Place)
