package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// options is a connector's definition as its kind reads it. It remembers the first fault, so that reading can go on.
type options struct {
	*option.List
	Program
	checking bool // a statement, and not about to run
	catalog  *catalog.Catalog
	relation *catalog.Relation // which may not be in the catalog yet

	failure     error
	secretNames []string
	hidden      []string
	remove      func(context.Context) error
}

// fail notes a fault of the definition.
func (o *options) fail(err error) { o.failure = cmp.Or(o.failure, err) }

// refuse notes a fault of an option. The reason must quote no secret.
func (o *options) refuse(name, reason string, args ...any) {
	o.fail(sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option %q: %s", name, fmt.Sprintf(reason, args...)).
		At(o.Position(name)))
}

// text returns an option, or a default.
func (o *options) text(name, otherwise string) string {
	if text, given := o.Text(name); given {
		return text
	}
	return otherwise
}

// required returns an option that must not be missing or empty.
func (o *options) required(name string) string {
	text := o.text(name, "")
	if text == "" {
		o.fail(sqlerr.New(sqlerr.InvalidParameterValue, "a %s %s needs the option %q", o.relation.Duty.Kind, o.relation.Noun(), name))
	}
	return text
}

// secret returns an option that is never shown, or nothing.
func (o *options) secret(name string) string {
	text, given := o.Text(name)
	if given {
		o.secretNames = append(o.secretNames, name)
		o.hide(text)
	}
	return text
}

// choice returns an option that is one of some words, of which the first is the default.
func (o *options) choice(name string, words ...string) string {
	word := strings.ToLower(o.text(name, words[0]))
	if !slices.Contains(words, word) {
		o.refuse(name, "it must be one of %s", strings.Join(words, ", "))
		return words[0]
	}
	return word
}

// count returns an option that is a whole number from 1 to most.
func (o *options) count(name string, otherwise, most int) int {
	n, err := strconv.Atoi(o.text(name, strconv.Itoa(otherwise)))
	if err != nil || n < 1 || n > most {
		o.refuse(name, "it must be a whole number from 1 to %d", most)
		return otherwise
	}
	return n
}

// defaultTimeout is longer than a busy server takes to answer, and short enough that a dead one is noticed.
const defaultTimeout = 30 * time.Second

// timeout returns how long the far side may take over one request.
func (o *options) timeout() time.Duration { return o.timeoutOr(defaultTimeout) }

func (o *options) timeoutOr(otherwise time.Duration) time.Duration {
	timeout := o.Duration("timeout", otherwise)
	if timeout < 10*time.Millisecond || timeout > 10*time.Minute {
		o.refuse("timeout", "it must be from 10 ms to 10 minutes")
	}
	return timeout
}

// minHiddenBytes leaves out what could be no secret, and would only blot out parts of words and numbers.
const minHiddenBytes = 4

// hide keeps texts, such as the parts of a secret, out of errors.
func (o *options) hide(texts ...string) {
	for _, text := range texts {
		if len(text) >= minHiddenBytes {
			o.hidden = append(o.hidden, text)
		}
	}
}

// conceal returns an error without the secrets that a library or a server may have quoted in it.
func (o *options) conceal(err error) error {
	if err == nil {
		return nil
	} else if text := o.censor(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}

func (o *options) censor(text string) string {
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, secret := range slices.SortedFunc(slices.Values(o.hidden), longestFirst) {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}
