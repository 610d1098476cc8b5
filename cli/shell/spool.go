package shell

import "os"

// spool copies the shell's output to a file between SPOOL 'file' and SPOOL OFF.
type spool struct{ file *os.File }

// start adds to the file, so that a mistyped name destroys nothing.
func (s *spool) start(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		err = s.stop()
		s.file = file
	}
	return err
}

func (s *spool) stop() (err error) {
	if s.file != nil {
		err, s.file = s.file.Close(), nil
	}
	return err
}

func (s *spool) Write(p []byte) (int, error) {
	if s.file == nil {
		return len(p), nil
	}
	return s.file.Write(p)
}
