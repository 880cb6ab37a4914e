export const KIBIBYTE = 2 ** 10;
export const MEBIBYTE = 2 ** 20;
export const GIBIBYTE = 2 ** 30;

/** As a site file and Kubernetes take a size, rounded up. */
export const mebibyteQuantity = (bytes: number): string => `${Math.ceil(bytes / MEBIBYTE)}Mi`;
