package kafka

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

// tlsSettings hold PEM text, which both kinds of client take. An empty ca means the system's.
type tlsSettings struct {
	ca, certificate, key string
	// anyHost accepts a trusted certificate whatever host it names.
	anyHost bool
}

func readTLS(properties map[string]string) (*tlsSettings, error) {
	algorithm, given := properties["ssl.endpoint.identification.algorithm"]
	trusted, err := readStore(properties, "ssl.truststore", properties["ssl.truststore.certificates"], false)
	if err != nil {
		return nil, err
	}
	own, err := readStore(properties, "ssl.keystore", properties["ssl.keystore.certificate.chain"]+properties["ssl.keystore.key"], true)
	if err != nil {
		return nil, err
	}
	t := &tlsSettings{anyHost: given && algorithm == ""}
	for _, certificate := range trusted.certificates {
		t.ca += toPEM("CERTIFICATE", certificate)
	}
	for _, certificate := range own.certificates {
		t.certificate += toPEM("CERTIFICATE", certificate)
	}
	if own.key != nil {
		t.key = toPEM("PRIVATE KEY", own.key)
	}
	return t, nil
}

func toPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// store is a trust store's certificates, or a key store's chain and PKCS #8 key, in DER.
type store struct {
	certificates [][]byte
	key          []byte
}

var jksMagic = []byte{0xfe, 0xed, 0xfe, 0xed}

// readStore reads either of JKS and PKCS12 under both names, as Java does: keytool writes PKCS12 into .jks files.
func readStore(properties map[string]string, name, inline string, withKey bool) (s store, err error) {
	content, kind, password := []byte(inline), "PEM", properties[name+".password"]
	if inline == "" {
		path := properties[name+".location"]
		if path == "" {
			return s, nil
		}
		if kind = strings.ToUpper(cmp.Or(properties[name+".type"], "JKS")); !slices.Contains([]string{"PEM", "JKS", "PKCS12"}, kind) {
			return s, fmt.Errorf("%s.type is %q: expected JKS, PKCS12 or PEM", name, kind)
		}
		if content, err = os.ReadFile(path); err != nil {
			return s, fmt.Errorf("%s.location: %w", name, err)
		}
	}
	switch keyPassword := cmp.Or(properties["ssl.key.password"], password); {
	case kind == "PEM":
		s, err = readPEM(content, keyPassword)
	case bytes.HasPrefix(content, jksMagic):
		s, err = readJKS(content, password, keyPassword, withKey)
	default:
		s, err = readPKCS12(content, password, withKey)
	}
	switch {
	case err != nil:
		return s, fmt.Errorf("%s cannot be read as %s, so check its type and passwords: %w", name, kind, err)
	case len(s.certificates) == 0:
		return s, fmt.Errorf("%s holds no certificate", name)
	case withKey && s.key == nil:
		return s, fmt.Errorf("%s holds no PKCS #8 private key", name)
	}
	return s, nil
}

// pemMarkers puts back the line breaks that a properties file takes out of a continued value.
var pemMarkers = strings.NewReplacer("-----BEGIN", "\n-----BEGIN", "-----END", "\n-----END", "CERTIFICATE-----", "CERTIFICATE-----\n", "KEY-----", "KEY-----\n")

func readPEM(content []byte, keyPassword string) (s store, err error) {
	for block, rest := pem.Decode([]byte(pemMarkers.Replace(string(content)))); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "CERTIFICATE":
			s.certificates = append(s.certificates, block.Bytes)
		case "PRIVATE KEY":
			s.key = block.Bytes
		case "ENCRYPTED PRIVATE KEY":
			key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(keyPassword))
			if err == nil {
				s.key, err = x509.MarshalPKCS8PrivateKey(key)
			}
			if err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

func readJKS(content []byte, password, keyPassword string, withKey bool) (s store, err error) {
	jks := keystore.New(keystore.WithOrderedAliases())
	if err := jks.Load(bytes.NewReader(content), []byte(password)); err != nil {
		return s, err
	}
	for _, alias := range jks.Aliases() {
		if withKey && jks.IsPrivateKeyEntry(alias) {
			entry, err := jks.GetPrivateKeyEntry(alias, []byte(keyPassword))
			for _, certificate := range entry.CertificateChain {
				s.certificates = append(s.certificates, certificate.Content)
			}
			s.key = entry.PrivateKey
			return s, err
		}
		if entry, err := jks.GetTrustedCertificateEntry(alias); !withKey && err == nil {
			s.certificates = append(s.certificates, entry.Certificate.Content)
		}
	}
	return s, nil
}

func readPKCS12(content []byte, password string, withKey bool) (s store, err error) {
	var certificates []*x509.Certificate
	if withKey {
		key, leaf, chain, failure := pkcs12.DecodeChain(content, password)
		if failure != nil {
			return s, failure
		}
		certificates = append([]*x509.Certificate{leaf}, chain...)
		s.key, err = x509.MarshalPKCS8PrivateKey(key)
	} else {
		certificates, err = pkcs12.DecodeTrustStore(content, password)
	}
	for _, certificate := range certificates {
		s.certificates = append(s.certificates, certificate.Raw)
	}
	return s, err
}

func (t *tlsSettings) config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.ca != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(t.ca)) {
			return nil, errors.New("ssl.truststore holds no certificate that can be read")
		}
	}
	if t.key != "" {
		pair, err := tls.X509KeyPair([]byte(t.certificate), []byte(t.key))
		if err != nil {
			return nil, fmt.Errorf("ssl.keystore: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if t.anyHost {
		// Go checks the chain and the host together or not at all, so the chain is checked here.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return config, nil
}
