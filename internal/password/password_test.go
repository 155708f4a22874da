package password

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// The exchange is that of RFC 7677.
func TestVerifierSignsAsTheStandardDoes(t *testing.T) {
	const nonce, salt = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0", "W22ZaJ0SNY7soEsUEjb6gQ=="
	raw, _ := base64.StdEncoding.DecodeString(salt)
	v, err := derive("pencil", raw, 4096)
	if err != nil {
		t.Fatal(err)
	}
	exchange := "n=user,r=rOprNGfwEbeRWgbNEkqO,r=" + nonce + ",s=" + salt + ",i=4096,c=biws,r=" + nonce
	if got := base64.StdEncoding.EncodeToString(sign(v.ServerKey, exchange)); got != "6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=" {
		t.Errorf("the server's signature is %s", got)
	}
}

func TestProtect(t *testing.T) {
	for given, typed := range map[string]string{"pencil": "pencil", "I\u00adX": "IX", "\a": "\a", "SCRAM-SHA-256$1:a$b:c": "SCRAM-SHA-256$1:a$b:c"} {
		text, err := Protect(given)
		if v := Parse(text); err != nil || v == nil || !v.Matches(typed) || v.Matches("other") {
			t.Errorf("%q is kept as %q: %v", given, text, err)
		}
		if again, _ := Protect(text); again != text {
			t.Errorf("the verifier %q is kept as %q", text, again)
		}
	}
	if _, err := Protect("md5" + strings.Repeat("a", 32)); !sqlerr.Is(err, sqlerr.FeatureNotSupported) {
		t.Errorf("an MD5 hash gives %v", err)
	}
}
