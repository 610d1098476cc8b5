package main

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/node/auth"
	"github.com/sluice-sql/sluice/internal/node/certs"
	"github.com/sluice-sql/sluice/standalone/node"
)

// credentialFlags say how a client checks the server and proves who it is.
type credentialFlags struct {
	tls                       bool
	ca, token, user, password string
}

func (f *credentialFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.tls, "tls", false, "connect with TLS, and trust the system's CAs")
	flags.StringVar(&f.ca, "tls-ca", "", "connect with TLS, and trust the CA in this PEM `FILE`")
	flags.StringVar(&f.token, "token", "", "a user's `TOKEN`; others on the machine can see a flag, so prefer SLUICE_TOKEN")
	flags.StringVar(&f.user, "user", "", "a user's `NAME`, for a password")
	flags.StringVar(&f.password, "password", "", "that user's `PASSWORD`; prefer SLUICE_PASSWORD (default: ask on the terminal)")
}

func (f *credentialFlags) options() (options []client.Option, err error) {
	if f.tls || f.ca != "" {
		config := &tls.Config{MinVersion: tls.VersionTLS12}
		if f.ca != "" {
			if config.RootCAs, err = certs.ReadRoots(f.ca); err != nil {
				return nil, fmt.Errorf("--tls-ca: %w", err)
			}
		}
		options = append(options, client.WithTLS(config))
	}
	switch {
	case f.token != "" && f.user != "":
		return nil, errors.New("give either --token or --user, not both")
	case f.token != "":
		options = append(options, client.WithToken(f.token))
	case f.user != "":
		if f.password == "" && isTerminal(os.Stdin) {
			f.password, err = readPassword()
		}
		if f.password == "" && err == nil {
			err = errors.New("--user needs a password: set SLUICE_PASSWORD")
		}
		options = append(options, client.WithBasicAuth(f.user, f.password))
	case f.password != "":
		return nil, errors.New("a password needs --user")
	}
	return options, err
}

// readPassword takes a line from standard input, unseen if that is a terminal.
func readPassword() (string, error) {
	if !isTerminal(os.Stdin) {
		lines := bufio.NewScanner(os.Stdin)
		lines.Scan()
		return lines.Text(), lines.Err()
	}
	fmt.Fprint(os.Stderr, "Password: ")
	defer fmt.Fprintln(os.Stderr)
	password, err := term.ReadPassword(int(os.Stdin.Fd()))
	return string(password), err
}

// securityFlags say how a server proves who it is and checks its callers.
type securityFlags struct {
	tls   certs.Files
	users string
}

func (f *securityFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.tls.CA, "tls-ca", "", "the PEM `FILE` of the CA that signs the nodes' certificates")
	flags.StringVar(&f.tls.Certificate, "tls-cert", "", "the PEM `FILE` of this node's certificate, which turns on TLS for gRPC, Raft and HTTP")
	flags.StringVar(&f.tls.Key, "tls-key", "", "the PEM `FILE` of that certificate's key")
	flags.StringVar(&f.users, "users", "", "admit only the users in this `FILE`, which sluice user add writes")
}

func (f *securityFlags) load(config *node.Config) (err error) {
	if f.tls != (certs.Files{}) {
		if f.tls.CA == "" || f.tls.Certificate == "" || f.tls.Key == "" {
			return errors.New("--tls-ca, --tls-cert and --tls-key go together")
		}
		if config.TLS, err = certs.Load(f.tls, config.Logger); err != nil {
			return err
		}
	}
	if f.users != "" {
		config.Users, err = auth.OpenUsers(f.users, config.Logger)
	}
	return err
}

func certsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "certs DIR [HOST...]",
		Short: "Make a CA and the certificate of a cluster's nodes",
		Long: `Make a CA and the certificate of a cluster's nodes.

Each HOST is a name or an IP address by which clients call a node; loopback is always among them.
If DIR has a CA already, it stays, and signs a new certificate.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			files, err := certs.Create(args[0], args[1:])
			if err == nil {
				fmt.Printf("For nodes:   --tls-ca %s --tls-cert %s --tls-key %s\nFor clients: --tls-ca %[1]s\n", files.CA, files.Certificate, files.Key)
				fmt.Println("No node needs ca-key.pem: keep it somewhere safe.")
			}
			return err
		},
	}
}

func userCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "user", Short: "Edit a users file", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	add := &cobra.Command{
		Use:   "add FILE NAME read|write|admin",
		Short: "Add or replace a user, and print its new token",
		Args:  cobra.ExactArgs(3),
	}
	withPassword := add.Flags().Bool("with-password", false, "read a password from standard input instead of making a token")
	add.RunE = func(_ *cobra.Command, args []string) error {
		role, err := auth.ParseRole(args[2])
		if err != nil {
			return err
		}
		token, hash := auth.NewToken()
		if *withPassword {
			password, err := readPassword()
			if err != nil {
				return err
			}
			if hash, err = auth.HashPassword(password); err != nil {
				return err
			}
		}
		if err = auth.SetUser(args[0], args[1], role, hash); err == nil && !*withPassword {
			fmt.Println(token)
		}
		return err
	}
	cmd.AddCommand(add, &cobra.Command{
		Use: "remove FILE NAME", Short: "Remove a user", Args: cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error { return auth.RemoveUser(args[0], args[1]) },
	})
	return cmd
}
