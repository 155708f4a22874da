// Package password owns the form in which a password is kept: a SCRAM-SHA-256 verifier, written as PostgreSQL
// writes it. A verifier checks a client's proof, and does not give the password back.
package password

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"

	"github.com/xdg-go/stringprep"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// A new verifier has PostgreSQL's number of iterations and length of salt.
const (
	Iterations = 4096
	SaltBytes  = 16
)

// maxBytes bounds a password or a verifier, which every change of its role logs again.
const maxBytes = 1024

// Verifier is what RFC 5802 has a server keep.
type Verifier struct {
	Iterations                 int
	Salt, StoredKey, ServerKey []byte
}

var (
	verifierForm = regexp.MustCompile(`^SCRAM-SHA-256\$(\d+):([^$]+)\$([^:]+):(.+)$`)
	md5Form      = regexp.MustCompile(`^md5[0-9a-f]{32}$`)
)

// Protect returns the text to keep for a password, which may be a verifier already.
func Protect(password string) (string, error) {
	switch {
	case len(password) > maxBytes:
		return "", sqlerr.New(sqlerr.ProgramLimitExceeded, "a password may have at most %d bytes", maxBytes)
	case Parse(password) != nil:
		return password, nil
	case md5Form.MatchString(password):
		return "", sqlerr.Unsupported("a password hashed with MD5").WithHint("Give the password, or a SCRAM-SHA-256 verifier.")
	}
	salt := make([]byte, SaltBytes)
	rand.Read(salt)
	v, err := derive(password, salt, Iterations)
	if err != nil {
		return "", err
	}
	return v.Text(), nil
}

// derive takes a password that SASLprep refuses as it is, as PostgreSQL and its clients do.
func derive(password string, salt []byte, iterations int) (*Verifier, error) {
	if prepared, err := stringprep.SASLprep.Prepare(password); err == nil && prepared != "" {
		password = prepared
	}
	salted, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	if err != nil {
		return nil, err
	}
	stored := sha256.Sum256(sign(salted, "Client Key"))
	return &Verifier{iterations, salt, stored[:], sign(salted, "Server Key")}, nil
}

// Decoy returns a verifier that no password satisfies. Like a real one, it shows a user the same salt each time, which
// nobody can work out without the key.
func Decoy(key, user string) *Verifier {
	return &Verifier{Iterations, sign([]byte(key), user)[:SaltBytes], make([]byte, sha256.Size), make([]byte, sha256.Size)}
}

func sign(key []byte, message string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(message))
	return mac.Sum(nil)
}

// Parse returns the verifier that a text holds, or nil.
func Parse(text string) *Verifier {
	parts := verifierForm.FindStringSubmatch(text)
	if parts == nil {
		return nil
	}
	v := new(Verifier)
	iterations, err := strconv.ParseInt(parts[1], 10, 32)
	for i, field := range []*[]byte{&v.Salt, &v.StoredKey, &v.ServerKey} {
		if err == nil {
			*field, err = base64.StdEncoding.DecodeString(parts[2+i])
		}
	}
	if err != nil || iterations == 0 || len(v.StoredKey) != sha256.Size || len(v.ServerKey) != sha256.Size {
		return nil
	}
	v.Iterations = int(iterations)
	return v
}

// Text is what Parse reads.
func (v *Verifier) Text() string {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", v.Iterations, encode(v.Salt), encode(v.StoredKey), encode(v.ServerKey))
}

// Matches reports whether v was made from a password.
func (v *Verifier) Matches(password string) bool {
	again, err := derive(password, v.Salt, v.Iterations)
	return err == nil && hmac.Equal(again.StoredKey, v.StoredKey)
}
