import { hostname, userInfo } from 'node:os';

/** Who runs garboard, as the lock and the history name them. */
export const operatorName = (): string => `${process.env.SUDO_USER ?? userInfo().username}@${hostname()}`;
