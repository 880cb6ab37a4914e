import { hostname, userInfo } from 'node:os';

/** Who runs garboard, as the lock and the history name them. */
export const operatorName = (): string => `${process.env.SUDO_USER ?? userInfo().username}@${hostname()}`;

/** GitHub Actions, GitLab and most others set it. */
export const isCi = (): boolean => !/^(|0|false|no|off)$/i.test(process.env.CI?.trim() ?? '');
