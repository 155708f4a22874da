package main

import (
	"errors"

	"github.com/heddledb/heddle/internal/server"
)

type securityFlags struct {
	TLSCert    string `name:"tls-cert" group:"Security" placeholder:"FILE" help:"Offer clients TLS with this PEM certificate chain."`
	TLSKey     string `name:"tls-key" group:"Security" placeholder:"FILE" help:"The certificate's PEM private key."`
	RequireTLS bool   `name:"require-tls" group:"Security" help:"Refuse clients that do not use TLS."`
}

// secure reads the files that the flags name into a configuration.
func (f *securityFlags) secure(config *server.Config) (err error) {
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
