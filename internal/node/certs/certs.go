// Package certs makes a cluster's certificates, and turns them into TLS settings.
//
// A node is whoever holds a certificate from the cluster's CA that has NodeName among its DNS
// names. Nodes check each other for that name and not for their addresses, so one
// certificate serves any number of workers. An Identity is safe to share.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/sluice-sql/sluice/internal/node/watched"
)

// NodeName marks a node's certificate. It has no dot, so no public CA issues it.
const NodeName = "sluice-node"

// Files are the paths of PEM files.
type Files struct{ CA, Certificate, Key string }

// Identity is a node's certificate, which follows its files, and the CA that it trusts.
type Identity struct {
	roots *x509.CertPool
	own   *watched.Value[tls.Certificate]
}

// Load refuses a certificate that other nodes would refuse.
func Load(files Files, logger *slog.Logger) (*Identity, error) {
	roots, err := ReadRoots(files.CA)
	if err != nil {
		return nil, err
	}
	own, err := watched.Open(logger, func(contents [][]byte) (*tls.Certificate, error) {
		pair, err := tls.X509KeyPair(contents[0], contents[1])
		if err != nil {
			return nil, err
		}
		return &pair, verifyNode(pair, contents[0], roots)
	}, files.Certificate, files.Key)
	if err != nil {
		return nil, fmt.Errorf("the certificate %s with the key %s: %w", files.Certificate, files.Key, err)
	}
	return &Identity{roots, own}, nil
}

func verifyNode(pair tls.Certificate, chain []byte, roots *x509.CertPool) error {
	if !slices.Contains(pair.Leaf.DNSNames, NodeName) {
		return fmt.Errorf("a node's certificate needs the DNS name %s", NodeName)
	}
	intermediates := x509.NewCertPool()
	intermediates.AppendCertsFromPEM(chain)
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{usage}}); err != nil {
			return err
		}
	}
	return nil
}

// ReadRoots reads a PEM file of CA certificates.
func ReadRoots(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}

// ForClients is for a port that only clients use. It asks for no certificate.
func (i *Identity) ForClients() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return i.own.Get(), nil },
	}
}

// ForAll is for a port that nodes use too.
func (i *Identity) ForAll() *tls.Config {
	config := i.ForClients()
	config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, i.roots
	return config
}

// ToNode is for a connection to another node.
func (i *Identity) ToNode() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, RootCAs: i.roots, ServerName: NodeName,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return i.own.Get(), nil },
	}
}

// IsNode reports whether the other end of a connection has proved to be a node.
func IsNode(state tls.ConnectionState) bool {
	return len(state.VerifiedChains) > 0 && slices.Contains(state.VerifiedChains[0][0].DNSNames, NodeName)
}
