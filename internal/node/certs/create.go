package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/google/renameio/v2"
)

const (
	caYears, nodeYears = 10, 2
	// clockSlack lets a machine whose clock is behind accept a new certificate.
	clockSlack = time.Hour
)

var hostName = regexp.MustCompile(`^(\*\.)?[\w-]+(\.[\w-]+)*$`)

// Create writes a node's certificate and key into dir, in place of any earlier ones. It is valid
// for loopback and the hosts. The CA in dir signs it, and is made first if there is none.
func Create(dir string, hosts []string) (Files, error) {
	files := Files{filepath.Join(dir, "ca.pem"), filepath.Join(dir, "node.pem"), filepath.Join(dir, "node-key.pem")}
	node := &x509.Certificate{
		Subject: pkix.Name{CommonName: NodeName}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range append([]string{NodeName, "localhost", "127.0.0.1", "::1"}, hosts...) {
		if ip := net.ParseIP(host); ip != nil {
			node.IPAddresses = append(node.IPAddresses, ip)
		} else if hostName.MatchString(host) {
			node.DNSNames = append(node.DNSNames, host)
		} else {
			return files, fmt.Errorf("%q is neither a host's name nor an IP address", host)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return files, err
	}
	caKey := filepath.Join(dir, "ca-key.pem")
	if missing(files.CA) && missing(caKey) {
		ca := &x509.Certificate{
			Subject: pkix.Name{CommonName: "Sluice CA " + rand.Text()[:8]}, KeyUsage: x509.KeyUsageCertSign,
			IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		}
		if err := issue(ca, caYears, nil, files.CA, caKey); err != nil {
			return files, err
		}
	}
	ca, err := tls.LoadX509KeyPair(files.CA, caKey)
	if err != nil {
		return files, fmt.Errorf("the CA in %s: %w", dir, err)
	}
	return files, issue(node, nodeYears, &ca, files.Certificate, files.Key)
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// issue writes a certificate and its new key. With no CA, the certificate signs itself.
func issue(template *x509.Certificate, years int, ca *tls.Certificate, path, keyPath string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-clockSlack), time.Now().AddDate(years, 0, 0)
	certificate, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return err
	}
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}), 0o600); err != nil {
		return err
	}
	return renameio.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o644)
}
