package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/heddledb/heddle/internal/server"
)

// adminPasswordVariable has no flag, since anyone on the machine can read a command line.
const adminPasswordVariable = "HEDDLE_ADMIN_PASSWORD"

type securityFlags struct {
	AdminPasswordFile string `group:"Security" placeholder:"FILE" help:"If no role has a password, give the role heddle the one in this file, or in HEDDLE_ADMIN_PASSWORD."`

	TLSCert    string `name:"tls-cert" group:"Security" placeholder:"FILE" help:"Offer clients TLS with this PEM certificate chain."`
	TLSKey     string `name:"tls-key" group:"Security" placeholder:"FILE" help:"The certificate's PEM private key."`
	RequireTLS bool   `name:"require-tls" group:"Security" help:"Refuse clients that do not use TLS."`

	AllowOrigin []string `group:"Security" placeholder:"URL" help:"Let pages of this site, such as https://app.example.com, use the HTTP port. May be repeated."`
}

// secure reads the files that the flags name into a configuration.
func (f *securityFlags) secure(config *server.Config) (err error) {
	if config.AdminPassword, err = f.adminPassword(); err != nil {
		return err
	}
	config.Origins = f.AllowOrigin
	database := &config.Database
	switch {
	case (f.TLSCert == "") != (f.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key must be used together")
	case f.TLSCert != "":
		database.RequireTLS = f.RequireTLS
		database.TLS, err = server.TLS(f.TLSCert, f.TLSKey, database.Logger)
	case f.RequireTLS:
		return errors.New("--require-tls needs --tls-cert and --tls-key")
	}
	return err
}

// maxSecretBytes is more than a password may have, and ends the reading of a file that is something else.
const maxSecretBytes = 4096

func (f *securityFlags) adminPassword() (string, error) {
	secret := os.Getenv(adminPasswordVariable)
	if f.AdminPasswordFile == "" {
		return secret, nil
	} else if secret != "" {
		return "", errors.New("--admin-password-file cannot go with " + adminPasswordVariable)
	}
	file, err := os.Open(f.AdminPasswordFile)
	if err != nil {
		return "", fmt.Errorf("--admin-password-file: %w", errors.Unwrap(err)) // the name may be the password itself
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSecretBytes))
	if err != nil {
		return "", fmt.Errorf("--admin-password-file: %w", err)
	}
	secret = strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n")
	if secret == "" || strings.ContainsAny(secret, "\n\x00") {
		return "", errors.New("--admin-password-file: the file must hold one line, the password")
	}
	return secret, nil
}
