package main

import (
	"os"
	"strings"
	"testing"
)

func TestItPrintsWhatItSays(t *testing.T) {
	var got strings.Builder
	if err := run(t.Context(), &got); err != nil {
		t.Fatal(err)
	}
	if want, err := os.ReadFile("expected.txt"); err != nil || got.String() != string(want) {
		t.Errorf("%v\n%s", err, got.String())
	}
}
