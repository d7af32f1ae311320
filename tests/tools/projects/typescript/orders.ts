export enum State { Open, Paid }

export interface Order { state: State; total: number }

export async function paid(orders: Promise<Order[]>): Promise<number> {
  return (await orders).filter(({ state }) => state === State.Paid).reduce((sum, { total }) => sum + total, 0);
}
