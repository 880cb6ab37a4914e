export interface SshTarget {
  address: string;
  user?: string;
  port?: number;
  configFile?: string;
  identityFile?: string;
}

export function targetOptions({ user, port, configFile, identityFile }: SshTarget): string[] {
  return [
    ...(configFile ? ['-F', configFile] : []),
    ...(user ? ['-l', user] : []),
    ...(port ? ['-p', String(port)] : []),
    ...(identityFile ? ['-i', identityFile] : []),
  ];
}
