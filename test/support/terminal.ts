import { ensurePrograms } from '../../src/system/apt.ts';
import { exec } from '../../src/system/exec.ts';

// Node cannot open a pseudo-terminal. The second SIGHUP is the one that a shell passes on to its jobs.
const DRIVER = `
import fcntl, os, pty, re, signal, struct, sys, termios, time
pattern, *command = sys.argv[1:]
pid, terminal = pty.fork()
if pid == 0:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack('4H', 50, 200, 0, 0))
    os.execv(command[0], command)
shown = b''
try:
    while not re.search(pattern.encode(), shown):
        shown += os.read(terminal, 65536)
except OSError:
    sys.exit('it ended too early: ' + shown.decode())
os.close(terminal)
time.sleep(0.005)
os.kill(pid, signal.SIGHUP)
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
`;

/** Runs Node on a real terminal, and closes that once it shows the pattern. Returns the exit code, or minus the signal. */
export async function closeTerminalAt(pattern: RegExp, args: string[]) {
  await ensurePrograms({ python3: 'python3' }, console.warn);
  return Number(await exec('python3', ['-c', DRIVER, pattern.source, process.execPath, ...args]));
}
